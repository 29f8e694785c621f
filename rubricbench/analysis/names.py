"""Names runs by what differs between them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

SEPARATOR = " · "


class Traits(NamedTuple):
    benchmark: str
    agent: str
    judge: str
    config: Mapping[str, Any]


def name_runs(runs: Sequence[Traits]) -> list[str]:
    """By the benchmark, agent and judge where those vary, and then by whichever settings tell the rest apart."""
    varying = [field for field in ("benchmark", "agent", "judge") if len({getattr(run, field) for run in runs}) > 1]
    parts = [[getattr(run, field) for field in varying] for run in runs]
    alike = defaultdict(list)
    for name, run in zip(parts, runs, strict=True):
        alike[tuple(name)].append((name, run.config))
    for group in alike.values():
        for key in sorted({key for _, config in group for key in config}):
            if len({str(config.get(key)) for _, config in group}) > 1:
                for name, config in group:
                    name.append(f"{key}={config.get(key)}")
    names = [SEPARATOR.join(name) or run.agent for name, run in zip(parts, runs, strict=True)]
    return [name if names.count(name) == 1 else f"{name} #{names[:n].count(name) + 1}" for n, name in enumerate(names)]
