"""The study of Fang, Baldwin and Verspoor (2022): typed links in procedures, on any corpus in their format."""

from recommender.research.anaphora.documents import Setting, SpanRecipe, Task

__all__ = ["Setting", "SpanRecipe", "Task"]
