"""Scoring a linked log against chains that are known to be true."""

from recommender.evaluation.scores import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
