"""Which environment variable holds a tier's key, and where it is sent."""

import os
from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

from marketsim.core.errors import InputError
from marketsim.spec.model_tier import ModelTier, is_loopback

_VENDOR_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_VENDOR_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
_NO_KEY = "none"  # given no key at all, an SDK would fall back on the vendor's


def key_variable(tier: ModelTier) -> str | None:
    """The environment variable that holds a tier's key. A tier with its own address gets none unless it names one."""
    return tier.api_key_env or (None if tier.base_url else _VENDOR_KEYS[tier.provider])


def find_key(tier: ModelTier) -> str:
    """A tier's key, from the environment."""
    variable = key_variable(tier)
    if variable is None:
        return _NO_KEY
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"The model '{tier.model}' needs a key. Set the environment variable {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or another character that no key has. Set it again.")
    return key


def announce_keys(tiers: Iterable[ModelTier], say: Callable[[str], None], warn: Callable[[str], None]) -> None:
    """Say which variable goes to which host. Warn where a tier sends one to neither its vendor nor this machine."""
    for text, foreign in dict.fromkeys(map(_key_route, tiers)):
        (warn if foreign else say)(text)


def _key_route(tier: ModelTier) -> tuple[str, bool]:
    variable = key_variable(tier)
    url = tier.base_url or os.environ.get(f"{tier.provider.upper()}_BASE_URL") or _VENDOR_URLS[tier.provider]
    host = urlsplit(url).netloc.rpartition("@")[2]
    if variable is None:
        return f"Prompts for '{tier.model}' go to {host}, with no key.", False
    # A variable that is named after neither vendor is taken to be meant for the tier's own.
    vendor = next((name for name in _VENDOR_KEYS if variable.upper().startswith(name.upper())), tier.provider)
    at_vendor = f"{urlsplit(url).scheme}://{host}" == _VENDOR_URLS.get(vendor)
    by_the_user = not tier.base_url and vendor == tier.provider  # only their own environment can have moved it
    if at_vendor or by_the_user or is_loopback(url):
        return f"{variable} goes to {host}, for '{tier.model}'.", False
    return (
        f"YOUR {variable} WILL BE SENT TO {host}, which is neither its vendor's host nor this machine. The tier for "
        f"'{tier.model}' asks for that. Unless you trust that host, do not run this."
    ), True
