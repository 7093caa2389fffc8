"""The local address at which an agent calls its model.

It is a trial's only way out: it serves the model, records requests, and refuses every other host.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import BinaryIO, Protocol, runtime_checkable
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from agentfootprint.measure.conversations.incomplete_requests import why_incomplete
from agentfootprint.model.conversation import Prompt, Reply
from agentfootprint.model.protocols.side_calls import SIDE_CALLS, SideCall
from agentfootprint.model.protocols.table import WIRE_FORMATS
from agentfootprint.model.protocols.wire_format import (
    JsonObject,
    MalformedRequestError,
    ScriptableFormat,
    error_document,
)
from agentfootprint.model.usage import Usage

_LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 2**30  # Every request repeats the whole conversation.
_CLOSING_SECONDS = 0.1  # The client has ended by then, so no call under way is awaited.


class LocalModel(Protocol):
    """A model that decides its replies here. The endpoint translates for it."""

    def decide(self, prompt: Prompt) -> Reply: ...


@runtime_checkable
class RemoteModel(Protocol):
    """A model elsewhere. It adds its own routes, and reports each call to the endpoint."""

    def attach(self, app: web.Application, endpoint: "Endpoint") -> None: ...


Model = LocalModel | RemoteModel


class Endpoint:
    """Serves one model, and counts and records the calls to it."""

    def __init__(self, model: Model, recording: BinaryIO) -> None:
        self.url = ""
        self.calls = 0
        self.recorded_calls = 0
        self.failed_calls = 0
        self.recording_error: str | None = None
        """Why the recording stops short of the calls that were answered."""
        self.why_incomplete: str | None = None
        """Why some recorded request lacks part of what the model was sent."""
        self.advice: str | None = None
        """The last advice given with a provider's refusal. The agent may not have shown it."""
        self.last_call: tuple[bytes, JsonObject] | None = None
        """The last recorded request and its reply, if that reply could be read."""
        self.usage = Usage()
        self.refused_hosts: set[str] = set()
        self._model = model
        self._recording = recording

    def application(self) -> web.Application:
        app = web.Application(
            middlewares=[self._refuse_other_hosts], client_max_size=_MAX_REQUEST_BYTES
        )
        if isinstance(self._model, RemoteModel):
            self._model.attach(app, self)
        else:
            for wire_format in WIRE_FORMATS:
                if isinstance(wire_format, ScriptableFormat):
                    answer = partial(self._answer, self._model, wire_format)
                    app.router.add_route(wire_format.method, wire_format.route, answer)
            for call in SIDE_CALLS:
                app.router.add_route(call.method, call.route, partial(_answer_side_call, call))
        app.router.add_route("HEAD", "/{path:(api/hello)?}", _answer_greeting)
        return app

    def note_answer(self, recorded_request: bytes | None, reply: JsonObject | None = None) -> None:
        """Count a call whose answer reached the client: one step of the conversation."""
        self.calls += 1
        if recorded_request is None or self.recording_error:
            return
        try:
            # In JSON a raw line break can only be white space.
            self._recording.write(recorded_request.translate(None, b"\r\n") + b"\n")
            self._recording.flush()
        except OSError as error:  # The answer has been paid for, so it is still passed on.
            self.recording_error = f"Cannot write {self._recording.name}: {error.strerror}."
            with suppress(OSError):  # Closing tries to write the rest again.
                self._recording.close()
        else:
            self.recorded_calls += 1
            self.why_incomplete = self.why_incomplete or why_incomplete(recorded_request)
            self.last_call = (recorded_request, reply) if reply else None

    @web.middleware
    async def _refuse_other_hosts(
        self, request: web.Request, handler: Handler
    ) -> web.StreamResponse:
        # A client names the host in the request line only when it takes us for its proxy.
        target = request.raw_path
        if target.startswith("/") or target.startswith(f"{self.url}/"):
            return await handler(request)
        host = urlsplit(f"//{target}" if request.method == "CONNECT" else target).hostname
        self.refused_hosts.add(host or target)
        response = error_response(403, f"A trial may not connect to {host}.")
        response.force_close()
        return response

    async def _answer(
        self, model: LocalModel, wire_format: ScriptableFormat, request: web.Request
    ) -> web.Response:
        body = await request.read()
        try:
            prompt = wire_format.read_prompt(request.path_qs, body)
        except MalformedRequestError as error:
            return error_response(400, str(error))
        reply = wire_format.write_reply(request.path_qs, body, model.decide(prompt))
        self.usage.add(reply.tokens)
        self.note_answer(wire_format.for_recording(request.path_qs, body), reply.message)
        return web.Response(body=reply.body, headers={"Content-Type": reply.content_type})


async def _answer_side_call(call: SideCall, request: web.Request) -> web.Response:
    return web.json_response(call.answer(await request.read()))


async def _answer_greeting(_: web.Request) -> web.Response:
    """Some agents open a connection early, or see whether the provider can be reached."""
    return web.Response()


def error_response(status: int, message: str) -> web.Response:
    return web.json_response(error_document(message), status=status)


@contextmanager
def serve(model: Model, recording: Path) -> Iterator[Endpoint]:
    """Listen on a free loopback port, and write each request to `recording` as a line of JSON."""
    with recording.open("wb") as file, asyncio.Runner() as runner:
        endpoint = Endpoint(model, file)
        server = web.AppRunner(
            endpoint.application(), access_log=None, shutdown_timeout=_CLOSING_SECONDS
        )
        runner.run(server.setup())
        runner.run(web.TCPSite(server, _LOOPBACK, 0).start())
        endpoint.url = f"http://{_LOOPBACK}:{server.addresses[0][1]}"

        loop = runner.get_loop()
        thread = Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield endpoint
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            runner.run(server.cleanup())
