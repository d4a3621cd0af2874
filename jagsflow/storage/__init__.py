"""Fits as ArviZ data and as files."""
