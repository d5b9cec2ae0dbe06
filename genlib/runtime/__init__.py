"""What generated packages need: their registry, and the plans and threads that run them."""
