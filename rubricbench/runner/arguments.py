"""A command line, and how `resume=DIR` restores one."""

import re
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rubricbench.core import secrets
from rubricbench.core.errors import InputError
from rubricbench.store.runs import read_manifest

_NOT_RESTORED = ("resume", "hydra.run.dir", "hydra.sweep.dir", "output_dir")


@dataclass(frozen=True)
class Arguments:
    overrides: Sequence[str]
    multirun: bool = False
    config_dir: str | None = None
    config_name: str = "config"

    @classmethod
    def from_words(cls, words: Sequence[str]) -> "Arguments":
        """The inverse of `words`."""
        flags = dict(word.partition("=")[::2] for word in words if word.startswith("--"))
        overrides = [word for word in words if not word.startswith("--")]
        return cls(overrides, "--multirun" in flags, flags.get("--config-dir"), flags.get("--config-name", "config"))

    def words(self) -> list[str]:
        flags = ["--multirun"] if self.multirun else []
        flags += [f"--config-name={self.config_name}"] if self.config_name != "config" else []
        flags += [f"--config-dir={Path(self.config_dir).absolute()}"] if self.config_dir else []
        return [*flags, *self.overrides]

    def placed_in(self, folder: Path) -> list[str]:
        """For Hydra. Its jobs stay in the working directory, where the user's relative paths lead."""
        where = assignment("hydra.sweep.dir" if self.multirun else "hydra.run.dir", folder)
        return [*self.words(), where, "hydra.job.chdir=False", "hydra.sweep.subdir=${hydra.job.num}"]

    def to_keep(self, output_dir: Path) -> list[str]:
        """With the output folder spelt out, so that a resumption from anywhere finds the verdict store."""
        kept = [override for override in self.overrides if _key(override) not in _NOT_RESTORED]
        return replace(self, overrides=[*kept, assignment("output_dir", output_dir)]).words()

    def resuming(self, folder: Path) -> "Arguments":
        """What is typed now, on top of what was typed then. A command that names a benchmark is taken as complete."""
        if not (manifest := read_manifest(folder)):
            raise InputError(f"resume: {folder} is not the folder of a run or a sweep.")
        then = Arguments.from_words(manifest.arguments)
        typed = {_key(override) for override in self.overrides}
        # Another option of a group does not inherit the keys that were set for the first, such as its base_url.
        changed = tuple(f"{_key(override)}." for override in self.overrides if override not in then.overrides)
        restored = [
            override
            for override in then.overrides
            if _key(override) not in typed and not _key(override).startswith(changed)
            if "benchmark" not in typed or _key(override) == "output_dir"
        ]
        if self.multirun and not then.multirun:
            raise InputError(f"resume: {folder} holds a single run, and cannot go on as a sweep.")
        config_name = then.config_name if self.config_name == "config" else self.config_name
        return Arguments([*restored, *self.overrides], then.multirun, self.config_dir or then.config_dir, config_name)

    def remember_typed_keys(self) -> None:
        """Before Hydra sees them, since its errors repeat the override."""
        for override in self.overrides:
            secrets.remember_in_url(re.sub(r"\$\{.*?}", "", override))
            for name, value in re.findall(r"([\w.-]+)[=:] *['\"]?(?:Bearer )?([^'\"\s,{}\[\]$]+)", override):
                if secrets.names_a_key(name):
                    secrets.remember(value)


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def assignment(key: str, path: Path) -> str:
    """An override, in Hydra's quotes if the path needs them."""
    text = str(path)
    if re.fullmatch(r"[\w./-]*[/A-Za-z][\w./-]*", text, re.ASCII):
        return f"{key}={text}"
    return f'{key}="' + text.replace('"', '\\"').replace("${", "\\${") + '"'


def new_folder_name() -> str:
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:4]}"


def command(*overrides: str) -> str:
    """As the user can paste it, whether or not this Python's environment is active."""
    active = Path(shutil.which("python") or "").parent == Path(sys.executable).parent
    python = "python" if active else sys.executable.removeprefix(f"{Path.cwd()}/")
    return shlex.join([python, "-m", "rubricbench", *overrides])
