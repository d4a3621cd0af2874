"""Censored values, and the files and notations they arrive in."""
