"""A model's likelihood and prior in NumPy, with censored rows counted by their probability."""
