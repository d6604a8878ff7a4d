"""A plant's records, links and decisions in LanceDB, kept linked shift by shift."""
