"""What a formula means: family, design, priors and likelihood."""
