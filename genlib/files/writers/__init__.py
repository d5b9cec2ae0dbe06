"""A module for each kind of file that is written, whose `parts(order)` lays one out."""
