"""A real model: calls are passed to an OpenAI-compatible provider, with a key that stays here."""

import json
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from aiohttp import ClientError, ClientResponse, ClientSession, ClientTimeout, DummyCookieJar, web

from agentfootprint.bench.model.credentials import default_key_variable, redact
from agentfootprint.bench.model.endpoint import CHAT_PATH, Endpoint, error_response
from agentfootprint.bench.model.usage import Reply, Tokens
from agentfootprint.core.errors import UsageError

_CALLS = (CHAT_PATH, "/v1/responses", "/v1/completions", "/v1/embeddings")
_PASSED_HEADERS = re.compile(
    r"content-type|retry-after(-ms)?|x-should-retry|x-request-id|x-ratelimit-.*", re.IGNORECASE
)
_TIMEOUT = ClientTimeout(sock_connect=30)  # A model may think for long. The caller sets the limit.


@dataclass(frozen=True)
class Upstream:
    """It names the key's variable and never holds the key, so it is safe to pickle and to log."""

    model: str | None
    """Replaces the model in each chat request. None leaves the caller's choice."""
    base_url: str
    key_variable: str | None = None

    @property
    def variable(self) -> str | None:
        return self.key_variable or default_key_variable(self.base_url)

    def read_key(self) -> str | None:
        return os.environ.get(self.variable or "", "").strip() or None

    def check_address(self) -> None:
        try:
            address = urlsplit(self.base_url)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise UsageError("--base-url must be an address such as https://api.openai.com/v1.")
        if "@" in address.netloc or address.query or address.fragment:
            raise UsageError(
                "--base-url may hold no password or query. Put the key in an environment"
                " variable, and name that with --key-variable."
            )
        if self.model is not None and not self.model.strip():
            raise UsageError("--model needs the provider's name for a model.")

    def check(self) -> None:
        """Refuse what cannot work, without a call. No message quotes what might be a key."""
        self.check_address()
        name, key = self.variable, self.read_key()
        if name and key is None:
            if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
                raise UsageError(
                    "--key-variable takes the name of a variable that is set, not a key."
                )
            host = urlsplit(self.base_url).hostname
            raise UsageError(f"{name} is not set. Set it to the key for {host}.")
        if key and not (key.isascii() and key.isprintable()):
            raise UsageError(f"{name} holds characters that cannot be part of a key.")


class ProxyModel:
    """It never retries a failure: how a framework copes is part of what is measured."""

    _session: ClientSession
    _endpoint: Endpoint

    def __init__(self, upstream: Upstream) -> None:
        upstream.check()
        self._upstream = upstream
        self._key = upstream.read_key()
        self._can_ask_for_usage = True

    def attach(self, app: web.Application, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        app.cleanup_ctx.append(self._connect)
        app.router.add_get("/v1/models", self._relay)
        for path in _CALLS:
            app.router.add_post(path, self._relay)

    async def _connect(self, _: web.Application) -> AsyncIterator[None]:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        async with ClientSession(
            headers=headers, timeout=_TIMEOUT, cookie_jar=DummyCookieJar()
        ) as self._session:
            yield

    async def _relay(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        try:
            call = json.loads(body.decode()) if request.method == "POST" else None
        except ValueError as error:
            return error_response(400, f"The request is not JSON: {error}")
        if request.method == "POST" and not isinstance(call, dict):
            return error_response(400, "The request must be a JSON object.")

        def answered(tokens: Tokens | None) -> None:
            if call is not None:
                self._endpoint.note_answer(body if request.path == CHAT_PATH else None, tokens)

        try:
            response, reply = await self._send(request, call)
            async with response:
                if response.status == 200 and response.content_type == "text/event-stream":
                    return await self._pass_stream(request, response, reply, answered)
                return await self._pass_whole(response, reply, answered)
        except (ClientError, TimeoutError) as error:
            self._endpoint.failed_calls += 1
            return self._error(502, f"No reply from {self._upstream.base_url}: {error}")

    async def _send(
        self, request: web.Request, call: dict[str, Any] | None
    ) -> tuple[ClientResponse, Reply]:
        url = self._upstream.base_url.rstrip("/") + request.path.removeprefix("/v1")
        send = partial(  # A redirect could lead the key to another host.
            self._session.request, request.method, url, allow_redirects=False, proxy=_proxy(url)
        )
        if call is None or request.path != CHAT_PATH:
            return await send(json=call), Reply(usage_wanted=True)
        if self._upstream.model:
            call = call | {"model": self._upstream.model}
        options = call.get("stream_options") or {}
        unasked = isinstance(options, dict) and not options.get("include_usage")
        if not (call.get("stream") and unasked and self._can_ask_for_usage):
            return await send(json=call), Reply(usage_wanted=True)

        response = await send(json=call | {"stream_options": options | {"include_usage": True}})
        if response.status not in (400, 422):
            return response, Reply(usage_wanted=False)
        response.release()  # Our addition may be what it refused.
        response = await send(json=call)
        self._can_ask_for_usage = response.status != 200
        return response, Reply(usage_wanted=True)

    async def _pass_whole(
        self, response: ClientResponse, reply: Reply, answered: Callable[[Tokens | None], None]
    ) -> web.Response:
        body = await response.read()
        reply.read_whole(body)
        failed = response.status != 200 or reply.failed
        if failed:
            self._endpoint.failed_calls += 1
        else:
            answered(reply.tokens)
        if 300 <= response.status < 400:
            target = response.headers.get("Location")
            return self._error(502, f"The provider redirects to {target}. Correct --base-url.")
        if response.status == 401 and self._key is None:
            hint = "No key was sent; --key-variable names the variable that holds one."
            return self._error(401, f"{hint} The provider said: {body.decode(errors='replace')}")
        body = redact(body, self._key, error=failed)
        return web.Response(status=response.status, body=body, headers=self._headers(response))

    async def _pass_stream(
        self,
        request: web.Request,
        response: ClientResponse,
        reply: Reply,
        answered: Callable[[Tokens | None], None],
    ) -> web.StreamResponse:
        stream, noted = web.StreamResponse(headers=self._headers(response)), False

        async def forward(events: bytes, *, whole: bool) -> None:
            nonlocal noted
            if whole and not (noted or reply.failed):  # First: the caller may exit on reading it.
                noted = True
                answered(reply.tokens)
            # Whole events only, so that a key cannot slip through in two pieces.
            await stream.write(redact(events, self._key, error=reply.failed))

        with suppress(ClientError, ConnectionError, TimeoutError):  # Either side may hang up.
            await stream.prepare(request)
            async for data in response.content.iter_any():
                await forward(reply.feed(data), whole=reply.done)
            await forward(reply.flush(), whole=reply.done or reply.finished)
        if not noted:
            self._endpoint.failed_calls += 1
            if not reply.failed and request.transport:
                request.transport.close()  # A tidy end would pass half an answer off as whole.
        return stream

    def _headers(self, response: ClientResponse) -> dict[str, str]:
        return {
            name: redact(value.encode(errors="replace"), self._key, error=False).decode()
            for name, value in response.headers.items()
            if _PASSED_HEADERS.fullmatch(name)
        }

    def _error(self, status: int, message: str) -> web.Response:
        safe = redact(message.encode(errors="replace"), self._key, error=True)
        return error_response(status, safe.decode())


def _proxy(url: str) -> str | None:
    """The user's proxy. aiohttp's `trust_env` would also send credentials from .netrc."""
    address = urlsplit(url)
    host = address.hostname or ""
    direct = host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host)
    return None if direct else getproxies().get(address.scheme)
