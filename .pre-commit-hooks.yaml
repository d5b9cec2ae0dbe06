- id: genlib-check
  name: genlib generate --check
  description: Fail if the generated package is not what the settings and templates give.
  entry: genlib generate --check
  language: python
  pass_filenames: false
  always_run: true
- id: genlib-generate
  name: genlib generate
  description: Bring the generated package up to date.
  entry: genlib generate
  language: python
  pass_filenames: false
  always_run: true
