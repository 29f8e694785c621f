"""Run research agents and have an LLM judge score their reports against weighted rubrics."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rubricbench.api import InputError, ModelJudge, Results, Scored, ScoringError, load, run, score

__all__ = ["InputError", "ModelJudge", "Results", "Scored", "ScoringError", "load", "run", "score"]


def __getattr__(name: str) -> object:
    """The API is imported on first use, so that a command pays only for what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'rubricbench' has no attribute {name!r}")
    return getattr(import_module("rubricbench.api"), name)
