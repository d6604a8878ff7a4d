"""The priors that every fit starts from. `python -m data.fit` makes them from model-written shift books."""

import json
from dataclasses import fields
from functools import cache
from pathlib import Path

import numpy as np

from rerank.linkage.priors import LinkPriors

PRIORS_FILE = Path(__file__).with_name("priors.json")


@cache
def shipped_priors() -> LinkPriors:
    """Weights stand in the file by the names of their features, and tables as lists."""
    content = json.loads(PRIORS_FILE.read_bytes())
    values = (content[column.name] for column in fields(LinkPriors))
    return LinkPriors(*(np.array(list(each.values()) if isinstance(each, dict) else each, float) for each in values))
