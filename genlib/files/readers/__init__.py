"""A module for each kind of file, whose `read(stream, size)` lists what is stored in it."""
