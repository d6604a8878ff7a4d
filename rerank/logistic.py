"""Weighted logistic regression that is drawn towards given weights, which scikit-learn's cannot be."""

import numpy as np
from scipy.special import expit


def newton_step(
    features: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    pull: np.ndarray | float,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return better weights. `counts` weighs the rows, `offsets` adds to their log-odds, and `pull` is a precision."""
    predicted = expit(features @ weights + offsets)
    precision = pull if np.ndim(pull) == 2 else pull * np.eye(len(weights))
    gradient = features.T @ (counts * (predicted - targets)) + precision @ (weights - prior)
    curvature = (features.T * (counts * predicted * (1 - predicted))) @ features + precision
    step = np.linalg.solve(curvature, gradient)
    return weights - step / max(1, np.abs(step).max())
