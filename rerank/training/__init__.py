"""Trains a log's own reranker. Importing anything from here imports PyTorch."""
