"""What is computed. Each operation settles its result types, and how its parts merge."""
