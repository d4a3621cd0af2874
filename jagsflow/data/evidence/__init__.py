"""What the rest of a table shows about a column of results: its flags, limits, units and kinds."""
