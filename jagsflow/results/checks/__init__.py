"""Does the model fit? Estimates that assume no family, cross-validation and the prior's weight."""
