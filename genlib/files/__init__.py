"""`genlib stats` and `genlib convert`: files and pipes of any size, in bounded memory."""
