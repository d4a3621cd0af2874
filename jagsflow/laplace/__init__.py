"""The mode of the likelihood or posterior, and the Gaussian approximation around it."""
