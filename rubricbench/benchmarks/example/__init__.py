"""A small benchmark that needs no download. Its tasks, rubrics and reports are model-written."""

from pathlib import Path
from typing import ClassVar, Literal

from rubricbench.benchmarks.custom import Custom

FOLDER = Path(__file__).parent


class Example(Custom):
    name: ClassVar[str] = "example"

    system: Literal["thorough", "hasty"] = "thorough"
    """Whose bundled reports `harness=reports` reads by default."""
