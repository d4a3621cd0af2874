"""One model, fitted to each group of a table."""
