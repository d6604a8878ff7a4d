"""Finds neighbours: model runtime, encoders, vector and lexical search within time windows."""
