"""Which elements go together, and the planners that walk them."""
