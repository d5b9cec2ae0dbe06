"""Order statistics and counts of any source: the plans and passes that run their kernels."""
