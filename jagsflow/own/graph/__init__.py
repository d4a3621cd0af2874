"""A model with its data, unrolled into cells and the relations between them."""
