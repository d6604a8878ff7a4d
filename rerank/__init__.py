"""Scores pairs of a solution and a problem: probabilistic linkage, neural models, their training, and metrics."""
