"""Keeps a store level with a logbook: reads what is new, links it, and hands back what has changed."""
