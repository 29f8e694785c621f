"""The best sandbox that this machine has, and never the bare host."""

from functools import cached_property
from pathlib import Path

from rubricbench.core.protocols import Job, Launch
from rubricbench.core.records import Name
from rubricbench.environments.bubblewrap import Bubblewrap
from rubricbench.environments.docker import Docker


class Auto(Docker):
    hidden: list[Name | None] = []

    @cached_property
    def _choices(self) -> tuple[Docker, Bubblewrap]:
        return (
            Docker(**self.model_dump(include=set(Docker.model_fields))),
            Bubblewrap(**self.model_dump(include=set(Bubblewrap.model_fields))),
        )

    @cached_property
    def _chosen(self) -> Docker | Bubblewrap:
        docker, bubblewrap = self._choices
        return bubblewrap if docker.problems() else docker

    @property
    def name(self) -> str:
        return self._chosen.name

    def problems(self) -> list[str]:
        if not self._chosen.problems():
            return []
        reasons = "; ".join(problem for choice in self._choices for problem in choice.problems())
        return [
            f"There is no sandbox for the agent ({reasons}). Start Docker, or pass environment.executable=podman, or "
            "install bubblewrap and passt. environment=host_process runs it unconfined, able to read rubrics and keys"
        ]

    def launch(self, job: Job, scratch: Path) -> Launch:
        return self._chosen.launch(job, scratch)
