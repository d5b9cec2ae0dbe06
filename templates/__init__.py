"""The built-in templates, and the declarations of the built-in formats and reductions."""
