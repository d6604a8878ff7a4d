"""Judges pairs of a solution and a problem: evidence, scorers, training, decoding and metrics."""
