"""What a comparison computes. The tests hold them to SciPy's and scikit-learn's values.

They use scipy.special alone, because importing scipy.stats or scikit-learn takes longer than a whole comparison.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri, stdtr

from rubricbench.analysis.intervals import MIN_TASKS, Z, t_quantile
from rubricbench.core.metrics import Interval

RESAMPLES = 10_000
SEED = 0
TOLERANCE = 1e-9
"""Scores that differ by less are equal."""


def bootstrap_interval(values: Sequence[float]) -> Interval | None:
    """A seeded 95% percentile interval of the mean, expanded because the plain one is too narrow for few tasks."""
    if (n := len(values)) < MIN_TASKS:
        return None
    means = _resampling(n) @ np.asarray(values, dtype=float)
    low, high = np.quantile(means, [expanded_tail(n), 1 - expanded_tail(n)])
    return float(low), float(high)


@lru_cache(maxsize=1)
def _resampling(n: int) -> NDArray[np.float64]:
    """A row for each resample, with each task's share of it. The pairs of a comparison all use the same."""
    rows = min(RESAMPLES, max(1000, 10**7 // n))  # fewer for thousands of tasks, to bound the memory
    drawn = np.random.default_rng(SEED).integers(n, size=(rows, n)) + n * np.arange(rows)[:, None]
    return np.bincount(drawn.ravel(), minlength=rows * n).reshape(rows, n) / n


def expanded_tail(n: int) -> float:
    return float(ndtr(-math.sqrt(n / (n - 1)) * t_quantile(n - 1)))


def paired_p_value(differences: Sequence[float]) -> float | None:
    """Two-sided, by the paired t-test. Without any spread, the chance that all signs would agree."""
    if (n := len(differences)) < MIN_TASKS:
        return None
    mean, spread = abs(float(np.mean(differences))), float(np.std(differences, ddof=1))
    if spread < TOLERANCE:
        return 1.0 if mean < TOLERANCE else 2.0 ** (1 - n)
    return float(2 * stdtr(n - 1, -mean * math.sqrt(n) / spread))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    order = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, position) in enumerate(order):
        adjusted[position] = highest = max(highest, min(1.0, p * (len(order) - rank)))
    return adjusted


def tasks_to_settle(differences: Sequence[float]) -> int | None:
    """How many tasks would find a difference of this size four times in five, at the 5% level."""
    if len(differences) < MIN_TASKS or abs(mean := float(np.mean(differences))) < TOLERANCE:
        return None
    return max(MIN_TASKS, math.ceil(((Z + ndtri(0.8)) * np.std(differences, ddof=1) / mean) ** 2 + Z**2 / 2))


def macro_f1(a: ArrayLike, b: ArrayLike) -> float:
    x, y = np.asarray(a), np.asarray(b)
    sides = [(x == label, y == label) for label in (False, True)]
    return float(np.mean([2 * (p & q).sum() / (p.sum() + q.sum()) for p, q in sides if p.any() or q.any()]))


def cohens_kappa(a: ArrayLike, b: ArrayLike) -> float | None:
    x, y = np.asarray(a), np.asarray(b)
    chance = x.mean() * y.mean() + (1 - x.mean()) * (1 - y.mean())
    return None if chance == 1 else float(((x == y).mean() - chance) / (1 - chance))


def correlation(a: NDArray[np.float64], b: NDArray[np.float64]) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) > TOLERANCE and np.ptp(b) > TOLERANCE else None
