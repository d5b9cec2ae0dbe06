"""Handlers of arrays that are not in this process's memory. Each loads on first use."""
