"""Mistakes in a model's data and initial values, and how the rest was read."""
