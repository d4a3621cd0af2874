"""Censored values that something else reads: their bounds, and their law given the rest."""
