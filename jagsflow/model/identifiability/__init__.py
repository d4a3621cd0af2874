"""Whether the data say enough to fit a model."""
