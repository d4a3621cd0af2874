"""From draws to the distribution of values, and from any quantity of that to a table."""
