"""The Gradio app. A page is drawn from its address and the store, so a reload or a restart loses nothing."""

from ui.app.blocks import mount

__all__ = ["mount"]
