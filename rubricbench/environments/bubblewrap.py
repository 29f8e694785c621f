"""A sandbox without a daemon: the host's programs read-only, none of its data, and a network of its own."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from pydantic import PositiveInt

from rubricbench.core.protocols import Job, Launch
from rubricbench.core.records import Name, Settings
from rubricbench.environments.process import entry_script

PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
SETTINGS = "alternatives ca-certificates fonts group hosts ld.so.cache localtime nsswitch.conf passwd pki/ca-trust"
CERTIFICATES = "pki/tls/certs ssl/certs ssl/cert.pem ssl/openssl.cnf"
# The first lists the real name servers where the second has a loopback stub, which the sandbox cannot reach.
RESOLVERS = ("/run/systemd/resolve/resolv.conf", "/etc/resolv.conf")
ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
NO_LOOPBACK = ["--no-map-gw", "-t", "none", "-u", "none", "-T", "none", "-U", "none"]
STAND_IN_ID = "1000"


class Bubblewrap(Settings):
    name: ClassVar[str] = "bubblewrap"

    network: bool = True
    memory_mb: PositiveInt | None = None
    hidden: list[Name | None] = []
    """Kept out of sight even if they lie inside a folder that the sandbox needs."""

    def problems(self) -> list[str]:
        return self._problems

    @cached_property
    def _problems(self) -> list[str]:
        packages = {"bwrap": "bubblewrap"} | ({"pasta": "passt"} if self.network else {})
        if missing := [package for program, package in packages.items() if not shutil.which(program)]:
            return [f"bubblewrap needs Linux with the packages {' and '.join(missing)}"]
        argv = [*self._isolation(), "--ro-bind", "/", "/", "true"]
        trial = subprocess.run(argv, capture_output=True, text=True, check=False, stdin=subprocess.DEVNULL)
        return [f"bubblewrap cannot start a sandbox here: {trial.stderr.strip()[-300:]}"] if trial.returncode else []

    def launch(self, job: Job, scratch: Path) -> Launch:
        python = Path(sys.base_prefix) / "bin" / f"python{sys.version_info.major}.{sys.version_info.minor}"
        system = [*PROGRAMS, *(f"/etc/{name}" for name in f"{SETTINGS} {CERTIFICATES}".split())]
        system += [f"{sys.base_prefix}/{name}" for name in ("bin", "include", "lib", "lib64", "ssl")]  # it may be $HOME
        argv = [*self._isolation(), "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        argv += _binds("--ro-bind-try", system) + self._masks([Path(folder) for folder in system])
        argv += ["--ro-bind-try", next(filter(os.path.exists, RESOLVERS), RESOLVERS[-1]), "/etc/resolv.conf"]
        argv += _binds("--bind", [scratch, job.workspace, *job.writable]) + _binds("--ro-bind", job.read_only)
        argv += self._masks(job.read_only)
        limits = ["prlimit", f"--data={self.memory_mb * 2**20}"] if self.memory_mb else []
        argv += ["--chdir", str(job.workspace), *limits, str(python), "-I", entry_script(scratch), *job.argv]
        return Launch(argv=argv, variables={"PATH": os.environ["PATH"], "LANG": "C.UTF-8"} | job.variables)

    def _isolation(self) -> list[str]:
        bwrap = ["bwrap", *ISOLATION, "--uid", STAND_IN_ID, "--gid", STAND_IN_ID]
        if not self.network:
            return bwrap
        # Started by root, pasta becomes `nobody`, who cannot write to the workspace.
        not_root = ["unshare", f"--map-user={STAND_IN_ID}", f"--map-group={STAND_IN_ID}"] if os.getuid() == 0 else []
        pasta = ["pasta", "--config-net", "--foreground", "--quiet", "--log-file", os.devnull, *NO_LOOPBACK, "--"]
        return [*not_root, *pasta, *bwrap, "--share-net"]

    def _masks(self, visible: list[Path]) -> list[str]:
        cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HF_HOME")
        named = [Path(path).expanduser() for path in (*self.hidden, cache) if path]
        private = [path.resolve() for path in named if path.exists()]
        # Whole folders of the user's too, unless the sandbox needs something in them.
        private += [path for path in (Path.cwd(), Path.home()) if not any(v.is_relative_to(path) for v in visible)]
        masks = []
        for path in sorted(set(private), reverse=True):
            if any(path.is_relative_to(folder) and path != folder for folder in visible):
                masks += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
        return masks


def _binds(flag: str, paths: Sequence[Path | str]) -> list[str]:
    return [argument for path in paths for argument in (flag, str(path), str(path))]
