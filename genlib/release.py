"""This release's numbers. A new format version takes a new minor version, which packages pin."""

VERSION = "0.3.0"
# Raised whenever a package that was generated before would be wrong, or would not load.
FORMAT_VERSION = 3
