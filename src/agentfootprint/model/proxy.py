"""The proxy to a real model. It passes calls to a provider, with a key that stays here."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from aiohttp import (
    ClientError,
    ClientResponse,
    ClientSession,
    ClientTimeout,
    DummyCookieJar,
    SocketTimeoutError,
    TCPConnector,
    web,
)
from xxhash import xxh3_128_digest

from agentfootprint.core.masking import mask_secrets
from agentfootprint.measure.conversations.incomplete_requests import marked_incomplete
from agentfootprint.model.api_keys import redact
from agentfootprint.model.endpoint import Endpoint, error_response
from agentfootprint.model.protocols.table import WIRE_FORMATS
from agentfootprint.model.protocols.wire_format import (
    EVENT_STREAM,
    ApiRequest,
    JsonObject,
    MalformedRequestError,
    ReplyProgress,
    WireFormat,
)
from agentfootprint.model.providers import may_speak
from agentfootprint.model.reply_follower import ReplyFollower
from agentfootprint.model.upstream import Upstream

CONNECT_SECONDS = 30
SILENCE_SECONDS = 3600
"""A model may think for long, and its client usually gives up first."""

_RESPONSE_HEADERS = re.compile(
    r"content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|(x|anthropic)-ratelimit-.*",
    re.IGNORECASE,
)
_RETRY_COUNT = "x-stainless-retry-count"  # OpenAI's and Anthropic's SDKs count attempts from 0.


@dataclass(frozen=True)
class _Attempt:
    """One request from the agent. A call that the agent retries has several."""

    request: web.Request
    body: bytes
    wire_format: WireFormat

    @property
    def digest(self) -> bytes:
        return xxh3_128_digest(self.body)

    @property
    def is_retry(self) -> bool:
        return self.request.headers.get(_RETRY_COUNT, "0") != "0"

    @property
    def agent_is_listening(self) -> bool:
        """False once the agent has hung up, as it does when it times out."""
        transport = self.request.transport
        return transport is not None and not transport.is_closing()

    def for_recording(self) -> bytes | None:
        """Its line in the recording. A provider may have answered what we cannot translate."""
        try:
            return self.wire_format.for_recording(self.request.path_qs, self.body)
        except MalformedRequestError as error:
            why = f"a request could not be read ({error})"
            return json.dumps(marked_incomplete({"messages": []}, why)).encode()


class ProxyModel:
    """Passes each call to the provider, and its reply back to the agent.

    It never retries a failure: how a framework copes is part of what is measured.
    """

    _session: ClientSession
    _endpoint: Endpoint

    def __init__(self, upstream: Upstream) -> None:
        upstream.check()
        self._upstream = upstream
        self._key = upstream.read_key()
        self._should_ask_for_usage = not upstream.always_counts
        self._answered: set[bytes] = set()
        """Digests of the requests that have had an answer since their first attempt."""

    def attach(self, app: web.Application, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        app.cleanup_ctx.append(self._connect)
        for wire_format in WIRE_FORMATS:
            relay = partial(self._relay, wire_format)
            app.add_routes([web.route(wire_format.method, wire_format.route, relay)])

    async def _connect(self, _: web.Application) -> AsyncIterator[None]:
        async with ClientSession(
            timeout=ClientTimeout(connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS),
            connector=TCPConnector(limit=0),  # The client decides how many calls run at once.
            cookie_jar=DummyCookieJar(),
        ) as self._session:
            yield

    async def _relay(self, wire_format: WireFormat, request: web.Request) -> web.StreamResponse:
        attempt = _Attempt(request, await request.read(), wire_format)
        fields = None
        if request.method == "POST":
            try:
                fields = json.loads(attempt.body.decode())
            except ValueError as error:
                return error_response(400, f"The request is not JSON: {error}")
            if not isinstance(fields, dict):
                return error_response(400, "The request must be a JSON object.")
        if not attempt.is_retry:
            self._answered.discard(attempt.digest)

        incoming = ApiRequest(request.path_qs, request.headers, fields)
        outgoing = wire_format.for_provider(incoming, self._upstream, self._key)
        try:
            response, follower = await self._call_provider(attempt, outgoing)
            async with response:
                if response.status == 200 and response.content_type == EVENT_STREAM:
                    return await self._pass_stream(attempt, response, follower)
                return await self._pass_whole(attempt, response, follower)
        except (ClientError, TimeoutError) as error:
            self._endpoint.failed_calls += 1
            return self._error(502, f"No reply from {self._upstream.base_url}: {_cause(error)}")

    async def _call_provider(
        self, attempt: _Attempt, outgoing: ApiRequest
    ) -> tuple[ClientResponse, ReplyFollower]:
        """Send the request, and ask for token counts too unless the provider refuses that."""
        wire_format, method = attempt.wire_format, attempt.request.method
        asking = wire_format.asking_for_usage(outgoing) if self._should_ask_for_usage else None
        if asking is None:
            return await self._send(method, outgoing), ReplyFollower(wire_format)

        response = await self._send(method, asking)
        if response.status not in (400, 422):
            return response, ReplyFollower(wire_format, hide_usage=True)
        response.release()  # Our addition may be what it refused.
        response = await self._send(method, outgoing)
        self._should_ask_for_usage = response.status != 200
        return response, ReplyFollower(wire_format)

    async def _send(self, method: str, outgoing: ApiRequest) -> ClientResponse:
        return await self._session.request(
            method,
            outgoing.url,
            headers=outgoing.headers,
            json=outgoing.fields,
            allow_redirects=False,  # A redirect could lead the key to another host.
            proxy=_users_proxy(outgoing.url),
        )

    def _count(
        self, attempt: _Attempt, progress: ReplyProgress, *, is_whole: bool, was_heard: bool
    ) -> None:
        """Count one attempt. Each may be charged for, but only one of a call's is a step."""
        if is_whole and attempt.wire_format.is_side_call:
            return
        if is_whole or progress.tokens:
            self._endpoint.usage.add(progress.tokens)
        if not (is_whole and was_heard):
            self._endpoint.failed_calls += 1
        elif not (attempt.is_retry and attempt.digest in self._answered):
            self._answered.add(attempt.digest)
            request = attempt.for_recording()
            self._endpoint.note_answer(request, self._as_agent_got_it(progress.message.whole()))

    def _as_agent_got_it(self, reply: JsonObject | None) -> JsonObject | None:
        """The reply without the key, should the provider have quoted it."""
        safe: JsonObject | None = json.loads(
            redact(json.dumps(reply).encode(), self._key, error=False)
        )
        return safe

    async def _pass_whole(
        self, attempt: _Attempt, response: ClientResponse, follower: ReplyFollower
    ) -> web.Response:
        body = await response.read()
        follower.read_whole(body)
        failed = response.status != 200 or follower.progress.has_failed
        was_heard = attempt.agent_is_listening
        self._count(attempt, follower.progress, is_whole=not failed, was_heard=was_heard)
        if 300 <= response.status < 400:
            target = response.headers.get("Location")
            return self._error(502, f"The provider redirects to {target}. Correct --base-url.")
        if hint := self._hint(attempt, response, body):
            self._endpoint.advice = hint
            said = body.decode(errors="replace")
            return self._error(response.status, f"{hint} The provider said: {said}")
        body = redact(body, self._key, error=failed)
        return web.Response(
            status=response.status, body=body, headers=self._headers_for_agent(response)
        )

    def _hint(self, attempt: _Attempt, response: ClientResponse, body: bytes) -> str | None:
        """Advice to add to a refusal that one of our flags cures."""
        status, base_url = response.status, self._upstream.base_url
        if self._refuses_format(attempt.wire_format, response, body):
            return (
                f"The agent speaks the {attempt.wire_format.name} API, which {base_url} does not"
                f" seem to serve: {response.url.path} gave {status}. The proxy does not translate"
                " between formats, so --base-url must name a provider of this one."
            )
        if status == 401 and self._key is None:
            return "No key was sent; --key-variable names the variable that holds one."
        is_bench = self._upstream.model is not None
        sends_temperature = self._upstream.temperature != "none"
        if status == 400 and is_bench and sends_temperature and b"temperature" in body:
            return "If this model takes no temperature, pass --temperature none."
        return None

    def _refuses_format(
        self, wire_format: WireFormat, response: ClientResponse, body: bytes
    ) -> bool:
        if response.status < 400 or wire_format.is_side_call:
            return False
        if not may_speak(self._upstream.base_url, wire_format.maker):
            return True
        # An unknown model is a 404 too. A path that the provider quotes may hold that word.
        is_about_model = b"model" in body.replace(response.url.path.encode(), b"").lower()
        return response.status in (404, 405, 501) and not is_about_model

    async def _pass_stream(
        self, attempt: _Attempt, response: ClientResponse, follower: ReplyFollower
    ) -> web.StreamResponse:
        request, progress = attempt.request, follower.progress
        stream = web.StreamResponse(headers=self._headers_for_agent(response))
        is_counted = was_heard = False

        def is_complete() -> bool:
            return progress.model_has_stopped or progress.stream_has_ended

        async def forward(events: bytes, *, is_last: bool) -> None:
            nonlocal is_counted, was_heard
            # An agent may hang up once the model has stopped, before the token counts arrive.
            was_heard |= is_complete() and attempt.agent_is_listening
            # Count before writing, since the agent may exit as soon as it reads the last event.
            if is_last and not (is_counted or progress.has_failed):
                is_counted = True
                self._count(attempt, progress, is_whole=True, was_heard=was_heard)
            try:
                # Whole events only, so that a key cannot slip through in two pieces.
                await stream.write(redact(events, self._key, error=progress.has_failed))
            except ConnectionError:
                if not was_heard:
                    raise  # Which hangs up on the provider too, so that it stops generating.

        with suppress(ClientError, ConnectionError, TimeoutError):  # Either side may hang up.
            await stream.prepare(request)
            async for data in response.content.iter_any():
                events = follower.feed(data)
                await forward(events, is_last=progress.stream_has_ended)
            rest = follower.flush()
            await forward(rest, is_last=is_complete())
        if not is_counted:
            self._count(attempt, progress, is_whole=False, was_heard=was_heard)
            if not progress.has_failed and request.transport:
                request.transport.close()  # A tidy end would pass half an answer off as whole.
        return stream

    def _headers_for_agent(self, response: ClientResponse) -> dict[str, str]:
        return {
            name: redact(value.encode(errors="replace"), self._key, error=False).decode()
            for name, value in response.headers.items()
            if _RESPONSE_HEADERS.fullmatch(name)
        }

    def _error(self, status: int, message: str) -> web.Response:
        safe = redact(message.encode(errors="replace"), self._key, error=True)
        return error_response(status, safe.decode())


def _cause(error: Exception) -> str:
    if isinstance(error, SocketTimeoutError):
        return f"it was silent for {SILENCE_SECONDS:g} s."
    if isinstance(error, TimeoutError):
        return f"it took no connection within {CONNECT_SECONDS:g} s."
    return mask_secrets(str(error))  # It may quote https_proxy, password and all.


def _users_proxy(url: str) -> str | None:
    """The user's proxy. aiohttp's `trust_env` would also send credentials from .netrc."""
    address = urlsplit(url)
    host = address.hostname or ""
    direct = host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host)
    return None if direct else getproxies().get(address.scheme)
