"""A formula, its data and its priors as one statistical model."""
