"""Censored variables that are modelled together: predictors, and those of `correlate`."""
