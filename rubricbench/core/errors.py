"""The errors that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable, Sequence

from pydantic import ValidationError

from rubricbench.core.secrets import redact


class InputError(Exception):
    """A fault in the config or in a file that the user brought. The message names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class ScoringError(Exception):
    """The judge gave no usable verdict, so there is no score."""


class StoreError(Exception):
    """The verdict store cannot be read or written."""


class Stopped(Exception):
    """The run was told to stop (Ctrl-C, the budget) before this call was made."""


def describe(error: ValidationError, prefix: str = "") -> str:
    """Name each faulty field, without repeating its value, which may be a key."""
    faults = []
    for fault in error.errors():
        field = ".".join(str(part) for part in (prefix, *fault["loc"]) if part != "")
        message = "no such field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{field}: {message}" if field else message)
    return listing(faults, separator="; ")


def first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0]


def listing(items: Sequence[object], most: int = 10, separator: str = ", ") -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return separator.join(map(str, items[:most])) + rest


def nearest(wrong: str, valid: Iterable[str]) -> str:
    by_folded = {name.casefold(): name for name in valid}
    matches = difflib.get_close_matches(wrong.casefold(), by_folded, n=3, cutoff=0)
    return ", ".join(repr(by_folded[match]) for match in matches)
