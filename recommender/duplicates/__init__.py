"""Finds the problems that report an event again, as distinct from a fault that came back after its fix.

`suspects` weighs pairs of problems by text, place and time, and `events` decides once the fixes are known.
"""
