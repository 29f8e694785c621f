"""The verdict store: every reply of a judge, kept as it arrives, under a hash of its request."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from rubricbench.core.errors import StoreError, first_line
from rubricbench.core.records import Record
from rubricbench.core.usage import Usage

FORMAT_VERSION = 1
FILE_NAME = "verdicts.db"

_KEYS_PER_QUERY = 900  # SQLite limits the parameters of a statement
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (
    key BLOB NOT NULL, text TEXT NOT NULL, stop_reason TEXT NOT NULL, usage TEXT NOT NULL, received_at TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS replies_by_key ON replies (key);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Reply(Record):
    text: str
    stop_reason: str
    usage: Usage
    received_at: datetime


class VerdictStore:
    """Safe for threads and for parallel processes. Without a path, it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._access():
            self._db = sqlite3.connect(path or ":memory:", timeout=120, isolation_level=None, check_same_thread=False)
            # Not WAL, which corrupts a file that the nodes of a cluster share over the network.
            self._db.execute("PRAGMA journal_mode = PERSIST")
            self._db.execute("PRAGMA synchronous = NORMAL")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise StoreError(f"The verdict store {path} has format {version}. Upgrade rubricbench to open it.")
            if version == 0:
                self._db.executescript(_SCHEMA)

    def require_writable(self) -> None:
        """Better to learn it now than with a paid reply in hand."""
        with self._access():
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def replies(self, keys: Sequence[str]) -> list[tuple[str, Reply]]:
        """All replies to those requests, oldest first."""
        rows: list[Any] = []
        with self._access():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = [bytes.fromhex(key) for key in keys[start : start + _KEYS_PER_QUERY]]
                places = ",".join("?" * len(some))
                rows += self._db.execute(f"SELECT rowid, * FROM replies WHERE key IN ({places})", some)
            return [
                (key.hex(), Reply(text=text, stop_reason=stop, usage=Usage.model_validate_json(usage), received_at=at))
                for _, key, text, stop, usage, at in sorted(rows)
            ]

    def add(self, key: str, reply: Reply) -> None:
        usage = reply.usage.model_dump_json(exclude_defaults=True)
        row = (bytes.fromhex(key), reply.text, reply.stop_reason, usage, reply.received_at.isoformat())
        with self._access():
            self._db.execute("INSERT INTO replies VALUES (?, ?, ?, ?, ?)", row)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _access(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise StoreError(f"The verdict store {self._path} cannot be used: {error}.") from None
            except (sqlite3.DatabaseError, ValueError) as error:
                raise StoreError(
                    f"The verdict store {self._path} is damaged ({first_line(error)}). Restore a backup, salvage it "
                    "with the sqlite3 shell's .recover command, or move it away to start afresh."
                ) from None
