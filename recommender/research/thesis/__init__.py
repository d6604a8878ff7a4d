"""The study of Ebner (2022), on any log with known links."""
