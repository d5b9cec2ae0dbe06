"""Sees whatever holds numbers as a source or a view, and offers Buffer and Workspace."""
