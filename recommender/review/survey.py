"""Draws a stratified sample, and estimates a share from it."""

import numpy as np
from scipy.special import betaincinv

LEVEL = 0.95
MIN_PER_TENANT = 5
"""So that a small tenant gets a figure of its own, if a rough one."""
MAX_BANDS, MIN_PER_BAND = 4, 8
"""More bands of confidence gain next to nothing, and smaller ones stay empty when only a part is answered."""
LEANING = 2
"""How many links' worth of the whole sample go into each stratum's variance."""


def stratified(
    tenants: np.ndarray, confidences: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions of the drawn links, each one's band within its tenant, and the number of links in that band.

    Bands hold equally many links and get equally many draws. Favouring doubtful links would narrow the interval only
    if the confidences are right, which is what an audit is there to check.
    """
    order = np.lexsort((confidences, tenants))
    counts = np.unique(tenants, return_counts=True)[1]
    drawn = []
    for own, quota in zip(np.split(order, counts.cumsum()[:-1]), _quotas(counts, size), strict=True):
        bands = np.array_split(own, np.clip(quota // MIN_PER_BAND, 1, MAX_BANDS))
        for band, (members, draws) in enumerate(zip(bands, np.array_split(range(quota), len(bands)), strict=True)):
            drawn.append(np.broadcast_arrays(rng.choice(members, len(draws), replace=False), band, len(members)))
    positions, numbers, populations = np.concatenate(drawn, axis=1)
    return positions, numbers, populations


def estimate(populations: np.ndarray, judged: np.ndarray, right: np.ndarray) -> tuple[float | None, float, float]:
    """A share and its interval, from each stratum's counts. One without a judged link may be all right or all wrong."""
    seen = judged > 0
    if not seen.any():
        return None, 0.0, 1.0
    share, low, high = _korn_graubard(populations[seen], judged[seen], right[seen])
    unseen = float(populations[~seen].sum() / populations.sum())
    return share, low * (1 - unseen), min(high * (1 - unseen) + unseen, 1.0)


def _korn_graubard(populations: np.ndarray, judged: np.ndarray, right: np.ndarray) -> tuple[float, float, float]:
    """Clopper and Pearson's interval for the simple random sample that would have the same variance."""
    weights = populations / populations.sum()
    share = float((populations * right / judged).sum() / populations.sum())
    leverage = weights**2 * (1 - judged / populations) / judged
    if not leverage.any():
        return share, share, share
    # A small stratum without a wrong link would claim to have no variance, so each leans a little on the whole.
    own = (right + LEANING * (right.sum() + 0.5) / (judged.sum() + 1)) / (judged + LEANING)
    whole = weights @ own
    size = whole * (1 - whole) / (leverage @ (own * (1 - own)))
    hits, misses, tail = size * share, size * (1 - share), (1 - LEVEL) / 2
    low = betaincinv(hits, misses + 1, tail) if share > 0 else 0.0
    high = betaincinv(hits + 1, misses, 1 - tail) if share < 1 else 1.0
    return share, float(low), float(high)


def _quotas(counts: np.ndarray, size: int) -> np.ndarray:
    """In proportion to `counts`, above a floor. Each further draw goes where it stands for the most links."""
    quotas = np.minimum(counts, min(MIN_PER_TENANT, size // len(counts)))
    for _ in range(min(size, counts.sum()) - quotas.sum()):
        quotas[np.where(quotas < counts, counts / (quotas + 0.5), 0).argmax()] += 1
    return quotas
