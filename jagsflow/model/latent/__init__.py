"""A whole model with censored predictors or correlations, and its completed rows."""
