"""Probabilistic linkage of solutions to problems. `linker.Linker` is the way in."""
