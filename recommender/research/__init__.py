"""Published models and protocols, as yardsticks for our own method. None of this is public API."""
