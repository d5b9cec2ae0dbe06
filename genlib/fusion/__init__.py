"""Lazy expressions, each rendered from the templates into one kernel."""
