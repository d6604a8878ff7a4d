"""Gives Gradio's components the colours of `static/base.css`."""

import gradio as gr

_COLOURS = {
    "--page": ["body_background_fill"],
    "--paper": ["background_fill_primary", "input_background_fill", "button_secondary_background_fill"],
    "--wash": ["background_fill_secondary", "button_secondary_background_fill_hover"],
    "--ink": ["body_text_color", "button_secondary_text_color", "button_secondary_text_color_hover"],
    "--faint": ["body_text_color_subdued", "block_title_text_color", "input_placeholder_color"],
    "--line": ["border_color_primary"],
    "--edge": ["input_border_color", "button_secondary_border_color"],
    "--on-accent": ["button_primary_text_color", "button_primary_text_color_hover"],
    "--accent": [
        "button_primary_background_fill",
        "button_primary_background_fill_hover",
        "button_primary_border_color",
        "input_border_color_focus",
        "slider_color",
    ],
}


def theme() -> gr.themes.Base:
    """Return the app's theme. It uses the system's fonts, since Gradio's themes would fetch theirs."""
    colours = {
        name + mode: f"var({colour})" for colour, names in _COLOURS.items() for name in names for mode in ("", "_dark")
    }
    return gr.themes.Base(
        primary_hue="blue",
        neutral_hue="slate",
        radius_size="md",
        font=["system-ui", "Segoe UI", "Roboto", "Helvetica", "Arial", "sans-serif"],
        font_mono=["ui-monospace", "Consolas", "monospace"],
    ).set(
        **colours,
        block_background_fill="transparent",
        block_background_fill_dark="transparent",
        block_border_width="0px",
        block_padding="0px",
        block_title_text_size="13px",
        input_border_width="1px",
        button_border_width="1px",
        button_large_text_size="14px",
        layout_gap="12px",
        form_gap_width="12px",
    )
