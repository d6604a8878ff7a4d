"""The Gradio app: search, back-fill, review, timeline and quality."""

from ui.app.page import mount

__all__ = ["mount"]
