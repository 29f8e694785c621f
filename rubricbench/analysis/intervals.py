"""95% intervals for a mean over tasks. Every run needs them, so they spare it the 35 MB of NumPy and SciPy."""

import math
import statistics
from collections.abc import Sequence
from functools import cache

from rubricbench.core.metrics import Interval

MIN_TASKS = 5
Z = statistics.NormalDist().inv_cdf(0.975)


def mean_interval(values: Sequence[float]) -> Interval | None:
    """Student's interval."""
    if (n := len(values)) < MIN_TASKS:
        return None
    mean, half = statistics.fmean(values), t_quantile(n - 1) * statistics.stdev(values) / math.sqrt(n)
    return mean - half, mean + half


def share_interval(values: Sequence[float]) -> Interval | None:
    """Wilson's interval, which stays honest when nothing, or everything, passed."""
    if (n := len(values)) < MIN_TASKS:
        return None
    share, extra = statistics.fmean(values), Z**2 / n
    half = Z * math.sqrt(share * (1 - share) / n + extra / (4 * n))
    return max(0.0, (share + extra / 2 - half) / (1 + extra)), min(1.0, (share + extra / 2 + half) / (1 + extra))


@cache
def t_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t. With t = √freedom · tan(angle), its density is a power of the angle's cosine."""
    low, high = 0.0, math.pi / 2
    for _ in range(55):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_share(angle, freedom) < 0.95 else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _central_share(angle: float, freedom: int) -> float:
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine**odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
