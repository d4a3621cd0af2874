"""Reading a user's own model: its syntax, its graph, checks on its data, and initial values."""
