"""From the source of a kernel to an address that can be called."""
