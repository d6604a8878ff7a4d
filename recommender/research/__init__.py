"""Published models and protocols, as baselines for our own method. None of this is public API."""
