"""Weighted logistic regression that is drawn towards given weights, which scikit-learn's cannot be."""

import numpy as np
from scipy.special import expit


def newton_step(
    features: np.ndarray, targets: np.ndarray, counts: np.ndarray, weights: np.ndarray, prior: np.ndarray, pull: float
) -> np.ndarray:
    """Better weights. `counts` weighs the rows; `pull` is the prior's precision."""
    predicted = expit(features @ weights)
    gradient = features.T @ (counts * (predicted - targets)) + pull * (weights - prior)
    curvature = (features.T * (counts * predicted * (1 - predicted))) @ features + pull * np.eye(len(weights))
    step = np.linalg.solve(curvature, gradient)
    return weights - step / max(1, np.abs(step).max())
