"""A loopback proxy in front of PostgreSQL that delays, counts round trips and loses replies."""

import queue
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from support.postgres_server import through


class PostgresProxy:
    """Use it in `with`, and connect to its `url`.

    `round_trips` counts the times that a client spoke first, or after the server had. The delay is
    a network's: it holds each message back, and does not limit how many are on their way.
    """

    def __init__(self, url, round_trip_seconds=0.0):
        self.round_trip_seconds = round_trip_seconds
        self.round_trips = self.connections = self.dropped_replies = self.bytes_sent = 0
        self._server = urlsplit(url)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.url = through(url, "//{}:{}".format(*self._listener.getsockname()))
        self._lock = threading.Lock()
        self._sockets = set()
        self._doomed_text = None

    def __enter__(self):
        _start(self._accept)
        return self

    def __exit__(self, *_):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def drop_next_reply(self, to=b""):
        """Let the next request that contains `to` through, and hang up instead of replying."""
        self._doomed_text = to

    def point_at(self, url):
        """Send new connections to another server, as a changed DNS name would, or to None."""
        self._server = url and urlsplit(url)

    def cut(self):
        """End every connection."""
        for each in list(self._sockets):
            _shut(each)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                _start(self._serve, client, self._server)

    def _serve(self, client, target):
        with client, suppress(OSError):
            if not target:
                return
            with socket.create_connection((target.hostname, target.port)) as server:
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets |= {client, server}
                _Conversation(self, client, server).run()
                self._sockets -= {client, server}

    def _note_request(self, data, is_new_trip):
        """Counts it, and says whether its reply is to be lost."""
        with self._lock:
            self.round_trips += is_new_trip
            self.bytes_sent += len(data)
            is_doomed = self._doomed_text is not None and self._doomed_text in data
            if is_doomed:
                self._doomed_text = None
                self.dropped_replies += 1
            return is_doomed


class _Conversation:
    """One client's connection. The whole delay is put on the replies."""

    def __init__(self, proxy, client, server):
        self._proxy, self._client, self._server = proxy, client, server
        self._server_spoke_last = True
        self._is_doomed = False
        self._replies = queue.SimpleQueue()

    def run(self):
        helpers = [_start(self._receive_replies), _start(self._deliver_replies)]
        with suppress(OSError):
            while data := self._client.recv(1 << 18):
                is_new_trip, self._server_spoke_last = self._server_spoke_last, False
                self._is_doomed |= self._proxy._note_request(data, is_new_trip)
                self._server.sendall(data)
        _shut(self._server)
        for helper in helpers:
            helper.join()

    def _receive_replies(self):
        with suppress(OSError):
            while data := self._server.recv(1 << 18):
                if not self._is_doomed:
                    self._replies.put((time.monotonic() + self._proxy.round_trip_seconds, data))
                elif data[-6:-1] == b"Z\0\0\0\5":  # ReadyForQuery: the server has done it all.
                    break
        self._replies.put(None)

    def _deliver_replies(self):
        with suppress(OSError):
            for due, data in iter(self._replies.get, None):
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                self._server_spoke_last = True
                self._client.sendall(data)
        _shut(self._client)


def _start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
