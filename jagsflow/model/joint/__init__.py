"""Censored variables as one multivariate normal: its parameters, priors and conditionals."""
