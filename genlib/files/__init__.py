"""Files by name, and `genlib stats` and `genlib convert`: any size, in bounded memory."""
