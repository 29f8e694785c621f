"""A container for each job, under Docker or podman."""

import os
import re
import shutil
import subprocess
import uuid
from functools import cached_property
from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from rubricbench.core.protocols import Job, Launch
from rubricbench.core.records import Settings
from rubricbench.environments.process import entry_script

ISOLATION = ["--cap-drop=ALL", "--security-opt=no-new-privileges"]
# Docker Desktop and podman give the host these names.
NO_HOST = ["--add-host=host.docker.internal:127.0.0.1", "--add-host=host.containers.internal:127.0.0.1"]


class Docker(Settings):
    executable: str = "docker"
    image: str = "python:3.12"
    """It must have python3."""
    network: bool = True
    memory_mb: PositiveInt | None = None
    cpus: PositiveFloat | None = None
    run_args: list[str] = []

    @property
    def name(self) -> str:
        return f"{Path(self.executable).name} ({self.image})"

    def problems(self) -> list[str]:
        if not shutil.which(self.executable):
            return [f"{self.executable} is not installed"]
        return [] if self._info else [f"{self.executable} is installed, but no engine answers"]

    @cached_property
    def _info(self) -> str | None:
        try:
            answer = self._ask("info", timeout=30)
        except subprocess.TimeoutExpired:
            return None
        return None if answer.returncode else answer.stdout

    def _ask(self, *arguments: str, timeout: float | None = None) -> "subprocess.CompletedProcess[str]":
        argv = [self.executable, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, timeout=timeout, check=False)

    def launch(self, job: Job, scratch: Path) -> Launch:
        # Pulled here, so that it takes none of the agent's time.
        if self._ask("image", "inspect", self.image).returncode and (pull := self._ask("pull", self.image)).returncode:
            raise OSError(f"The image {self.image} cannot be pulled: {pull.stderr.strip()[-300:]}")
        container = f"rubricbench-{uuid.uuid4().hex[:12]}"
        argv = [self.executable, "run", "--rm", f"--name={container}", *ISOLATION, f"--workdir={job.workspace}"]
        if not re.search(r"^\s*rootless(: true)?$", self._info or "", re.MULTILINE):  # else root there is the user here
            argv.append(f"--user={os.getuid()}:{os.getgid()}")
        argv += NO_HOST if self.network else ["--network=none"]
        argv += [f"--memory={self.memory_mb}m"] if self.memory_mb else []
        argv += [f"--cpus={self.cpus}"] if self.cpus else []
        argv += [f"--volume={path}:{path}" for path in (scratch, job.workspace, *job.writable)]
        argv += [f"--volume={path}:{path}:ro" for path in job.read_only]
        argv += [f"--env={name}" for name in job.variables]  # by name, so that no key shows in a process list
        argv += [*self.run_args, "--entrypoint=python3", self.image, "-I", entry_script(scratch), *job.argv]
        remove = [self.executable, "rm", "--force", container]
        if "buildahVersion" in (self._info or ""):  # podman, which would give the container ten seconds
            remove.insert(-1, "--time=0")
        return Launch(argv=argv, variables=os.environ | job.variables, cleanup=remove)
