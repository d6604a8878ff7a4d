"""The study of Fang, Baldwin and Verspoor (2022): typed links in procedures, on any corpus in their format."""

from rerank.spans.documents import Setting, Task
from rerank.spans.recipe import Recipe

__all__ = ["Recipe", "Setting", "Task"]
