"""The proxy through which a browser connects, so that the guard checks whatever a page asks for."""

from __future__ import annotations

import re
import select
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

from httpx import URL, InvalidURL

from deepresearch.base.errors import RequestFailed
from deepresearch.web.guard import Destination, Guard, port_of, web_url
from deepresearch.web.http import CONNECT_SECONDS, basic_login, limits

MAX_HEADERS = 200


@contextmanager
def guarded_relay(guard: Guard) -> Iterator[str]:
    """Run a proxy on loopback that puts each connection through the guard, and yield its address."""
    with _Relay(guard) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()


class _Relay(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, guard: Guard) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.guard = guard


class _Connection(StreamRequestHandler):
    server: _Relay
    rbufsize = 0  # What follows the headers must stay in the socket, to be passed on.
    timeout = CONNECT_SECONDS

    def handle(self) -> None:
        # A connection that is refused or fails is closed, which the browser takes as a failed request.
        with suppress(RequestFailed, OSError, ValueError, InvalidURL):
            method, target, _ = self.rfile.readline(65536).decode("ascii").split()
            headers = self._headers()
            url = web_url(f"https://{target}" if method == "CONNECT" else target)
            destination = self.server.guard.check(url, time.monotonic() + CONNECT_SECONDS)
            with _connect(url, destination) as upstream:
                if destination.proxy:
                    upstream.sendall(_head(method, target, headers + _proxy_login(URL(destination.proxy))))
                elif method == "CONNECT":
                    self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    upstream.sendall(_head(method, url.raw_path.decode(), headers))
                self._pass_bytes(upstream)

    def _headers(self) -> bytes:
        kept = b""
        for _ in range(MAX_HEADERS):
            if not (line := self.rfile.readline(65536)).strip():
                break
            if not re.match(rb"(proxy-)?connection:", line, re.IGNORECASE):
                kept += line
        return kept

    def _pass_bytes(self, upstream: socket.socket) -> None:
        seconds, room = limits(self.server.guard.settings)
        other = {self.request: upstream, upstream: self.request}
        while room > 0 and (ready := select.select(list(other), [], [], seconds)[0]):
            for side in ready:
                if not (data := side.recv(65536)):
                    return
                other[side].sendall(data)
                room -= len(data)


def _head(method: str, target: str, headers: bytes) -> bytes:
    # One request for each connection, so that the next one is checked too.
    closing = b"" if method == "CONNECT" else b"Connection: close\r\n"
    return f"{method} {target} HTTP/1.1\r\n".encode() + headers + closing + b"\r\n"


def _connect(url: URL, destination: Destination) -> socket.socket:
    if destination.proxy:
        proxy = URL(destination.proxy)
        if proxy.scheme != "http":
            raise OSError("only an http proxy can be passed through")
        return socket.create_connection((proxy.host, port_of(proxy)), CONNECT_SECONDS)
    for address in destination.addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((str(address), port_of(url)), CONNECT_SECONDS)
    return socket.create_connection((str(destination.addresses[-1]), port_of(url)), CONNECT_SECONDS)


def _proxy_login(proxy: URL) -> bytes:
    return f"Proxy-Authorization: {basic_login(proxy)}\r\n".encode() if proxy.userinfo else b""
