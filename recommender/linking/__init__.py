"""From a log to its links: labels, slices, proposals, chains."""
