"""A run's port and its seats' tokens. They follow from a secret, so they outlast a restart and are stored in no run."""

import hmac
import json
import os
import secrets
from pathlib import Path

from filelock import FileLock

from marketsim.core.errors import InputError
from marketsim.files.saving import atomic_path

SECRET_VARIABLE = "MARKETSIM_MCP_SECRET"
_SHORTEST_SECRET = 16
_PORTS = range(20_000, 32_000)  # below those that a system hands out by itself


def state_folder() -> Path:
    """The user's own folder for what marketsim keeps between commands."""
    base = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.local/state"
    return Path(base).expanduser() / "marketsim"


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read."""
    with atomic_path(path) as draft:
        draft.touch(mode=0o600)
        draft.write_text(text, encoding="utf-8")


def _secret() -> str:
    secret, source = os.environ.get(SECRET_VARIABLE), SECRET_VARIABLE
    if not secret:
        try:
            source = str(path := state_folder() / "mcp-secret")
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                if not path.exists():
                    write_private(path, secrets.token_hex(32))
            secret = path.read_text(encoding="utf-8", errors="replace").strip()
        except (OSError, RuntimeError) as error:
            raise InputError(f"cannot keep a secret for the MCP tokens ({error}). Set {SECRET_VARIABLE}.") from None
    if len(secret) < _SHORTEST_SECRET:
        raise InputError(f"{source} must hold at least {_SHORTEST_SECRET} characters, or tokens could be guessed.")
    return secret


class RunSecrets:
    """Those of one experiment in one folder."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._key, self._run = _secret().encode(errors="replace"), [str(folder.resolve()), fingerprint]
        self.port = _PORTS[int(self._derived("port"), 16) % len(_PORTS)]
        self.name = self._derived("name")[:16]

    def token(self, market: int, agent: str) -> str:
        """A seat's."""
        return self._derived("token", market, agent)[:32]

    def _derived(self, *purpose: object) -> str:
        return hmac.new(self._key, json.dumps([*self._run, *purpose]).encode(), "sha256").hexdigest()
