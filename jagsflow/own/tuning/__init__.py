"""Coordinates in which a model's posterior is nearly standard normal, and proposals for them."""
