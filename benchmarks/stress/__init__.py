"""Stresses the commands and the server, and checks what comes of it. See `__main__`."""
