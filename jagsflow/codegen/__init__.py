"""A formula's model written as BUGS, in each of its forms."""
