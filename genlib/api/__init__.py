"""The public functions: each checks its arguments and makes one call down."""
