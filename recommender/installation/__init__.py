"""Prepares an installation for a network without internet, and says whether one is complete."""
