"""Finds neighbours: model runtime, encoders, vector and lexical search within time windows."""

import os

# ONNX Runtime and the hub's client report to their makers unless these are set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
