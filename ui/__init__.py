"""How people reach the recommender. No domain logic lives here."""
