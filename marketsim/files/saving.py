"""Reading a file, and the one way to write one."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from marketsim.core.errors import InputError
from marketsim.files.decoding import refuse_if_too_large

DRAFT = ".part"  # ends the name of anything that is still being written


def load(path: Path) -> bytes:
    """A file's bytes, if it is within the limit."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file.")
        refuse_if_too_large(str(path), path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A file or folder to write, which becomes `path` only once it is complete and on the disk.

    A file that it replaces keeps its permissions. A link at `path` is replaced, not followed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}{DRAFT}")
    _remove(draft)
    try:
        yield draft
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)
    except Exception as error:  # Polars reports some failures of the disk as errors of its own
        if cause := re.search(r"([^:\n]+) \(os error \d+\)", str(error)):
            raise OSError(cause[1].strip(" .")) from error
        if "thrift: transport error" in str(error):  # the write that failed was a header's, and its cause is dropped
            raise OSError("a write failed, perhaps for lack of space") from error
        raise
    finally:
        _remove(draft)


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that it appears whole or not at all."""
    with atomic_path(path) as draft:
        draft.write_bytes(data)


def save(path: Path, data: bytes) -> None:
    """Write a file that the user named, following a link. Raises InputError if that fails."""
    try:
        write_atomically(path.resolve(), data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. If a spreadsheet has it open, close it.") from None


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()
