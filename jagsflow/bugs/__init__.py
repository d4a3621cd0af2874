"""The writer: BUGS code, data and initial values."""
