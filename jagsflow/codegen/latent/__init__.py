"""BUGS for censored predictors and correlations."""
