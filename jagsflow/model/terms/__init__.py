"""What adds to a predictor, with its parameters and their default priors: a file for each kind."""
