"""What one cell says: a number, a lab result, a flag, a unit or a date."""
