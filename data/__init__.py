"""The model-written data that the shipped coefficients are fitted to, and the command that fits them."""
