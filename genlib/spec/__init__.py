"""What a project declares: formats, operations and settings, validated once into frozen data."""
