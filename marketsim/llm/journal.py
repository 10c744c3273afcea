"""The durable record of every call: a SQLite file with one row for each send that was, or may have been, billed."""

import asyncio
import errno
import hashlib
import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from marketsim.core.errors import InputError, RunStoppedError
from marketsim.llm.calls import CallKey, Reply, Request, Usage

_LAYOUT = """
CREATE TABLE IF NOT EXISTS sends (
    id INTEGER PRIMARY KEY,
    market INTEGER NOT NULL, agent TEXT NOT NULL, turn INTEGER NOT NULL, attempt INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    tier TEXT NOT NULL,
    requested_model TEXT NOT NULL,
    reply_format TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    request_bytes INTEGER NOT NULL,
    sent_at TEXT NOT NULL,
    cost_nanos INTEGER NOT NULL,  -- the worst case, until a reply says otherwise
    status TEXT,                  -- NULL while no reply has come
    model TEXT,
    input_tokens INTEGER, output_tokens INTEGER, cached_tokens INTEGER, cache_write_tokens INTEGER,
    reasoning_tokens INTEGER,
    reply TEXT,
    system_hash TEXT,
    messages TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS replies ON sends (market, agent, turn, attempt, purpose) WHERE status IS NOT NULL;
CREATE TABLE IF NOT EXISTS system_prompts (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
"""
_FIND = """
SELECT request_hash, reply, status, model, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
    reasoning_tokens
FROM sends WHERE market = ? AND agent = ? AND turn = ? AND attempt = ? AND purpose = ? AND status IS NOT NULL
"""
_RESERVE = """
INSERT INTO sends (market, agent, turn, attempt, purpose, tier, requested_model, reply_format, request_hash,
    request_bytes, sent_at, cost_nanos)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""
_ANSWER = """
UPDATE sends SET cost_nanos = ?, reply = ?, status = ?, model = ?, input_tokens = ?, output_tokens = ?,
    cached_tokens = ?, cache_write_tokens = ?, reasoning_tokens = ?, system_hash = ?, messages = ?
WHERE id = ?
"""
_SPARE_BYTES = 20_000_000  # for whatever else is written while calls are in flight
_PAGE_BYTES = 50_000  # that one call's commits can add to the write-ahead log, besides its words


class Journal:
    """One process's hold on a journal. A write is on disk once `durable` has returned."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._commit: asyncio.Future[None] | None = None
        self._broken: str | None = None
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(f"{path}.lock", timeout=0, thread_local=False))
                self._db = stack.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
                self._db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {_LAYOUT}")
            except Timeout:
                raise InputError(f"Another process is writing {path}. Wait for it to end, or stop it.") from None
            except (OSError, sqlite3.Error) as error:
                failure = RunStoppedError if disk_failed(error) else InputError
                raise failure(f"Cannot open the journal {path}: {error}.") from None
            self._held = stack.pop_all()

    def query(self, sql: str, *values: object) -> list[Any]:
        """Rows of the journal, those not yet on disk included."""
        return self._execute(sql, values).fetchall()

    def find(self, key: CallKey) -> tuple[str, Reply] | None:
        """The hash of the request that was answered under this key, and its reply."""
        for digest, text, status, model, *counts in self.query(_FIND, *key):
            return digest, Reply(text, status, model, None if counts[0] is None else Usage(*counts))
        return None

    def check_room(self, request: Request, calls: int) -> None:
        """Raise RunStoppedError unless the disk can take this many such calls. A reply with no room is paid twice."""
        with suppress(OSError):
            disk = shutil.disk_usage(self.path)
            needed = _SPARE_BYTES + calls * (_PAGE_BYTES + 2 * (request.size() + 4 * request.tier.max_tokens))
            if disk.total and disk.free < needed:  # some network disks give no size
                raise RunStoppedError(
                    f"The disk that holds {self.path} has only {disk.free / 1e6:,.0f} MB free, which is too little "
                    "to be sure of saving more replies. Make room."
                )

    def reserve(self, key: CallKey, name: str, request: Request, digest: str, reply_format: str, worst: int) -> int:
        """Record a send at its worst-case cost, and return its row."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        values = (*key, name, request.tier.model, reply_format, digest, request.size(), now, worst)
        return self._execute(_RESERVE, values).lastrowid or 0

    def answer(self, row: int, request: Request, reply: Reply, cost: int) -> None:
        """Record a send's reply and true cost, with the prompt that it answers."""
        system = hashlib.sha256(request.system.encode()).hexdigest()[:32]
        self._execute("INSERT OR IGNORE INTO system_prompts VALUES (?, ?)", (system, request.system))
        counts = reply.usage or (None,) * len(Usage._fields)
        messages = json.dumps([message._asdict() for message in request.messages], ensure_ascii=False)
        self._execute(_ANSWER, (cost, reply.text, reply.status, reply.model, *counts, system, messages, row))

    def release(self, row: int) -> None:
        """Forget a send that cannot have been billed."""
        self._execute("DELETE FROM sends WHERE id = ?", (row,))

    async def durable(self) -> None:
        """Wait until all writes so far are on disk. Calls that ask in the same instant share one commit."""
        if self._commit is None:
            loop = asyncio.get_running_loop()
            self._commit = loop.create_future()
            loop.call_soon(self._flush, self._commit)
        await asyncio.shield(self._commit)
        if self._broken:
            raise RunStoppedError(self._broken)

    def close(self) -> None:
        """Leave the journal as a single file, which can be read from a read-only folder."""
        with self._held, suppress(sqlite3.Error):  # whatever `durable` confirmed is safe in the write-ahead log
            self._db.commit()
            self._db.execute("PRAGMA busy_timeout = 0")
            self._db.execute("PRAGMA journal_mode = DELETE")

    def _flush(self, commit: asyncio.Future[None]) -> None:
        self._commit = None
        try:
            self._db.commit()
        except sqlite3.Error as error:
            self._break(error)
        commit.set_result(None)

    def _execute(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        try:
            return self._db.execute(sql, values)
        except sqlite3.DatabaseError as error:
            raise RunStoppedError(self._break(error)) from None

    def _break(self, error: sqlite3.Error) -> str:
        """A failed statement can undo others of its transaction, so no later commit may be trusted."""
        self._broken = f"Cannot use the journal {self.path}: {error}. Replies in flight may be lost."
        return self._broken


def absorb_log(path: Path) -> None:
    """Make a journal one file again. After a kill or a full disk, its last replies are in a log beside it."""
    if Path(f"{path}-wal").exists():
        Journal(path).close()


def disk_failed(error: Exception) -> bool:
    """Whether the disk is full or failing, so that nothing is wrong with the journal itself."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) or getattr(error, "errno", None) == errno.ENOSPC


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A journal to query, even while a run writes it."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise InputError(f"Cannot read the journal {path}: {error}.") from None
