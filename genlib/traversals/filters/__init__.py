"""Works through windows of any rank, a box at a time, in tables that stay in cache."""
