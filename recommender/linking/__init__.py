"""From a log to its links: labels, slices, inferred links, chains."""
