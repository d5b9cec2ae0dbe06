"""`genlib build` and `genlib cache`: native libraries, and what else lies in the cache."""
