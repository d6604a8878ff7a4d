"""Finds neighbours: model runtime, encoders, vector and lexical search within time windows."""

import os

# ONNX Runtime reports to its maker unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
