"""What fixed this before: from a new problem to like past problems, and through their chains to their solutions."""
