"""Paths and files that come from users and agents."""

import os
import re
import stat
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path

from rubricbench.core.errors import InputError
from rubricbench.core.records import digest

MAX_INPUT_BYTES = 500 * 2**20
MAX_REPORT_CHARACTERS = 10_000_000


def read_bytes(path: Path, limit: int = MAX_INPUT_BYTES) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path} has {size / 2**20:,.0f} MiB, and the limit is {limit // 2**20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_text(path: Path, limit: int = MAX_INPUT_BYTES) -> str:
    """UTF-8, with or without a byte-order mark, and with any line ending as a plain newline."""
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 (in Excel, as "CSV UTF-8").'
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader, or a run after kill -9, finds the whole file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def file_name(task_id: str) -> str:
    """The id itself if it is a harmless name; otherwise one that no other id has."""
    if re.fullmatch(r"\w[\w .-]{0,99}(?<![ .])", task_id, re.ASCII):
        return task_id
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', task_id)[:60]}~{digest(task_id)[:12]}"


def regular_files(root: Path, skip: Collection[str] = ()) -> Iterator[tuple[str, int]]:
    """The relative path and size of each regular file, sorted. Links and hidden folders are never entered."""
    pending = [""]
    while pending:
        folder = pending.pop()
        with os.scandir(root / folder) as entries:
            found = sorted((folder + entry.name, entry.stat(follow_symlinks=False)) for entry in entries)
        yield from ((name, status.st_size) for name, status in found if stat.S_ISREG(status.st_mode))
        pending += [
            f"{name}/"
            for name, status in reversed(found)
            if stat.S_ISDIR(status.st_mode) and name not in skip and not name.removeprefix(folder).startswith(".")
        ]
