"""One tier's connection to its provider, through the official SDK."""

import asyncio
import json
import re
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from marketsim.llm.calls import Reply, Request
from marketsim.llm.failures import CallFailedError, Complaint, Fault, of_empty_answer, of_status
from marketsim.llm.keys import find_key
from marketsim.llm.wire import WIRES, Dialect
from marketsim.spec.model_tier import ModelTier

_CONNECT_SECONDS = 10.0
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_ABOUT_FORMAT = re.compile(
    r"response_format|schema|grammar|json[_ ]object|(text|output_config)\.format|structured out", re.I
)


class Connection:
    """Sends each request once. Retrying is the caller's business."""

    def __init__(self, tier: ModelTier) -> None:
        self._tier = tier
        self._worked: Dialect | None = None  # the last dialect that brought a reply
        self._one_by_one = asyncio.Lock()
        self._key = find_key(tier)
        self._wire = WIRES[tier.provider]
        self._sdk: Any = import_module("anthropic" if tier.provider == "anthropic" else "openai")
        self._client = self._connect()
        # Unless told which, OpenAI's SDK may send an admin key from the environment.
        options = {} if tier.provider == "anthropic" else {"security": {"bearer_auth": True}}
        self._post = partial(self._client.post, self._wire.path, cast_to=bytes, options=options)
        reply_format = "json_schema" if tier.reply_format == "auto" else tier.reply_format
        self.dialect = Dialect(reply_format, cache_mark=tier.provider == "openai" and not tier.base_url)

    def _connect(self) -> Any:
        tier, sdk = self._tier, self._sdk
        limits = type(sdk.DEFAULT_CONNECTION_LIMITS)(max_connections=tier.concurrency)
        # A redirect would carry the key to a host that nobody named.
        http = sdk.DefaultAioHttpClient(limits=limits, follow_redirects=False, trust_env=not tier.on_loopback)
        base_url = tier.base_url
        if base_url and tier.provider == "anthropic":
            base_url = base_url.rstrip("/").removesuffix("/v1")  # its SDK adds that itself, and OpenAI's does not
        client = (sdk.AsyncAnthropic if tier.provider == "anthropic" else sdk.AsyncOpenAI)(
            api_key=self._key,
            base_url=base_url,
            max_retries=0,
            timeout=sdk.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=http,
        )
        if tier.base_url:
            # The SDKs read these from the environment, where they are meant for the vendor.
            client._custom_headers = {}
            client.organization = client.project = client.admin_api_key = None
        return client

    async def send(self, request: Request, dialect: Dialect) -> Reply:
        """Get a reply, or raise `CallFailedError`."""
        from aiohttp import ClientError  # OpenAI's SDK lets some of these through

        # One a turn of the event loop: each is then on its way while the next is built, and replies come staggered.
        async with self._one_by_one:
            await asyncio.sleep(0)
        try:
            async with asyncio.timeout(self._tier.timeout):
                raw = await self._post(content=self._wire.content(request, dialect))
        except TimeoutError:
            raise CallFailedError(Fault.BUSY, f"no reply in {self._tier.timeout:g} s", billable=True) from None
        except self._sdk.APIStatusError as error:
            response = error.response
            raise of_status(response.status_code, self._complaint(response.text), response.headers) from None
        except (self._sdk.APIConnectionError, ClientError) as error:
            raise self._connection_failure(error) from None
        body = raw.decode(errors="replace")
        try:
            reply = self._wire.read(json.loads(body))
        except _MALFORMED:
            raise of_empty_answer(body, self._complaint(body)) from None
        if request.schema:
            self._worked = dialect
        if not self._tier.thinking_summary:
            reply = reply._replace(thinking=None)
        return Reply._make(self._redact(part) if isinstance(part, str) else part for part in reply)

    def adapt(self, failure: CallFailedError, tried: Dialect) -> bool:
        """Change dialect if the server refused one that has never worked. Returns whether there is another to try."""
        if failure.fault is not Fault.REQUEST or tried == self._worked:
            return False
        if self.dialect == tried:
            if self._tier.provider == "compatible" and "max_completion_tokens" in str(failure):
                self.dialect = tried._replace(token_cap="max_completion_tokens")
            elif tried.cache_mark and "prompt_cache" in str(failure):
                self.dialect = tried._replace(cache_mark=False)
            elif self._tier.reply_format == "auto" and _ABOUT_FORMAT.search(str(failure)):
                has_objects = tried.reply_format == "json_schema" and self._tier.provider != "anthropic"
                self.dialect = tried._replace(reply_format="json_object" if has_objects else "text")
        return self.dialect != tried

    async def models(self) -> list[str] | None:
        """The models that this key may use, which costs nothing to ask. None if the server does not say."""
        from aiohttp import ClientError

        page = {"limit": 1000} if self._tier.provider == "anthropic" else {}
        try:
            async with asyncio.timeout(min(self._tier.timeout, _CONNECT_SECONDS)):
                raw = await self._client.models.with_raw_response.list(**page)
            return [str(model["id"]) for model in json.loads(self._redact(raw.http_response.text))["data"]]
        except self._sdk.AuthenticationError:
            return []
        except (self._sdk.APIError, ClientError, TimeoutError, *_MALFORMED):
            return None

    async def close(self) -> None:
        """Release the sockets."""
        await self._client.close()

    def _connection_failure(self, error: BaseException) -> CallFailedError:
        """A failure to connect costs nothing. A proxy's address is left out, since it can hold a password."""
        import aiohttp

        host = self._client.base_url.netloc.decode()
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, aiohttp.ClientHttpProxyError | aiohttp.ClientProxyConnectionError):
                did = f"answered {cause.status}" if hasattr(cause, "status") else "cannot be reached"
                why = f"the proxy for {host} {did}; check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
            elif isinstance(cause, aiohttp.ClientConnectorCertificateError):
                problem = getattr(cause.certificate_error, "verify_message", None) or cause.certificate_error
                why = f"the certificate of {host} is not trusted: {problem}; SSL_CERT_FILE can name its authority"
            elif isinstance(cause, aiohttp.ClientSSLError):
                why = f"no secure connection to {host} could be made; check that its address should be https"
            elif isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                why = f"cannot connect to {host}"
            else:
                cause = cause.__cause__ or cause.__context__
                continue
            return CallFailedError(Fault.UNREACHABLE, why)
        return CallFailedError(Fault.BROKEN, "the connection was lost", billable=True)

    def _complaint(self, body: str) -> Complaint:
        return Complaint.of(self._redact(body))

    def _redact(self, text: str) -> str:
        """A server may echo the key. A placeholder such as "anything" is left, since a model may use that word."""
        placeholder = len(self._key) < (12 if self._key.isalpha() else 8)
        return text if placeholder else text.replace(self._key, "[key]")


def connections_allowed(wanted: int) -> int:
    """How many of these sockets fit in half the limit on open files, once that is raised as far as it may be."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 2 * wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (2 * wanted if hard < 0 else min(2 * wanted, hard), hard))
        return resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2
    return wanted
