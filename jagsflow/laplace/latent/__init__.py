"""The posterior of censored variables that are modelled together, and coordinates for it."""
