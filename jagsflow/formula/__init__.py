"""A formula's text, and the matrices that it makes of a table."""
