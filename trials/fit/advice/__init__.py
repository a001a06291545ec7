"""What a shop tells its customers."""
