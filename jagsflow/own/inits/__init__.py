"""Initial values: the user's, and valid, dispersed ones for the rest."""
