"""A problem with its steps: what each step does, which other problems it closes, and where the problem stands."""
