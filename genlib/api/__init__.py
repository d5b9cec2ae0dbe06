"""The public functions: each describes a job, which `run.py` takes down."""
