LEVEL = "\x1f"
"""Joins the levels of a funcloc path."""
