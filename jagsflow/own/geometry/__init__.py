"""What the tuning kit needs to know of a user's model, and the coordinates that it finds."""
