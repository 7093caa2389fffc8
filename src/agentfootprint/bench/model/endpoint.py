"""A trial's only way out: it serves the model, records requests, and refuses every other host."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import BinaryIO, Protocol
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from agentfootprint.bench.model.chat import ChatRequest

_LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 2**30  # Every request repeats the whole conversation.


class Model(Protocol):
    async def respond(self, request: ChatRequest) -> web.StreamResponse: ...


class Endpoint:
    def __init__(self, model: Model, recording: BinaryIO) -> None:
        self.url = ""
        self.calls = 0
        self.refused_hosts: set[str] = set()
        self._model = model
        self._recording = recording

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._refuse], client_max_size=_MAX_REQUEST_BYTES)
        app.router.add_post("/v1/chat/completions", self._complete)
        return app

    @web.middleware
    async def _refuse(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # A client names the host in the request line only when it takes us for its proxy.
        target = request.raw_path
        if target.startswith("/") or target.startswith(f"{self.url}/"):
            return await handler(request)
        host = urlsplit(f"//{target}" if request.method == "CONNECT" else target).hostname
        self.refused_hosts.add(host or target)
        response = _error(403, f"A trial may not connect to {host}.")
        response.force_close()
        return response

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        try:
            chat = msgspec.json.decode(body, type=ChatRequest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return _error(400, f"Not a Chat Completions request: {error}")
        self._recording.write(msgspec.json.format(body, indent=-1) + b"\n")
        self._recording.flush()
        self.calls += 1
        return await self._model.respond(chat)


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message}}, status=status)


@contextmanager
def serve(model: Model, recording: Path) -> Iterator[Endpoint]:
    """Listen on a free loopback port, and write each request to `recording` as a line of JSON."""
    with recording.open("wb") as file, asyncio.Runner() as runner:
        endpoint = Endpoint(model, file)
        server = web.AppRunner(endpoint.application(), access_log=None, shutdown_timeout=1)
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
