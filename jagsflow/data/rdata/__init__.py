"""Data and initial values in the formats of R and BUGS."""
