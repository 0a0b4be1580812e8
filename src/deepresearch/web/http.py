"""One HTTP request to a checked address, within limits on time and bytes."""

from __future__ import annotations

import gzip
import io
import os
import socket
import ssl
import threading
import time
import zlib
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Final

import certifi
import httpx
import truststore
from h2.exceptions import H2Error

from deepresearch.base.errors import Finding, RequestFailed
from deepresearch.base.settings import Settings, variable
from deepresearch.base.text import one_line, printable
from deepresearch.base.version import __version__
from deepresearch.web.guard import Destination, Guard, check_fake_addresses, fake_addresses, web_url

ROBOT_NAME = "deepresearch"
DEFAULT_SECONDS = 30
DEFAULT_MEGABYTES = 25
CONNECT_SECONDS = 10.0


@dataclass(frozen=True)
class HttpResponse:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def location(self) -> str:
        """Where a redirect leads, or "" for any other response."""
        return str(self.headers.get("location", "")) if self.status in (301, 302, 303, 307, 308) else ""


def send(request: httpx.Request, destination: Destination, deadline: float, max_bytes: int) -> HttpResponse:
    """Send a request. `deadline` is on the monotonic clock, and `max_bytes` also limits the unpacked body."""
    host = request.url.host
    late = RequestFailed(
        "timeout",
        f"{host} did not send the page in time. Try later, or raise {variable('fetch_seconds')}.",
    )
    # A transport for each request. A shared one would pool by address, mixing the names on it.
    transport = new_transport(request.url, destination.proxy)
    try:
        with _cut_off_at(deadline) as trace, transport:
            with closing(_connect(transport, request, destination, deadline, trace)) as response:
                body = b"" if response.has_redirect_location else _read(response, host, max_bytes)
            # A body with no stated length seems to end well when the deadline cuts it.
            if time.monotonic() >= deadline:
                raise late
    # httpx lets the last two through from a malformed HTTP/2 reply.
    except (httpx.TransportError, OSError, H2Error, ValueError) as error:
        if isinstance(error, httpx.TimeoutException) or time.monotonic() >= deadline:
            raise late from None
        raise _failure(error, f"{host} through your proxy" if destination.proxy else host) from None
    body = _decompress(body, response.headers.get("content-encoding", ""), host, max_bytes)
    return HttpResponse(request.url, response.status_code, response.headers, body)


def new_transport(url: httpx.URL, proxy: str, *, http2: bool = True) -> httpx.HTTPTransport:
    """Return a transport to a URL's server, through `proxy` if there is one."""
    # Plain http gets a context with no certificates, which are slow to load.
    context = _tls_context() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    proxy_context = _tls_context() if proxy.lower().startswith("https:") else None
    try:
        return httpx.HTTPTransport(
            verify=context,
            http2=http2,
            proxy=httpx.Proxy(proxy, ssl_context=proxy_context) if proxy else None,
            limits=httpx.Limits(max_connections=None),
        )
    except (ImportError, ValueError, httpx.InvalidURL):
        problem = (
            "The proxy in your environment or your system's settings can't be used. Set HTTPS_PROXY and "
            "HTTP_PROXY like http://proxy.example:3128. A SOCKS 5 proxy needs the socksio package."
        )
        raise RequestFailed("bad_proxy", problem, sent=False) from None


def probe_network(settings: Settings) -> Finding:
    """Tell whether fake addresses, a bad proxy setting or unreadable certificates would stop every page.

    A search can't show the first, since the guard trusts a service's own host. This looks up one
    well-known name, and connects to nothing.
    """
    try:
        url = web_url(settings.service_url("github", "https://api.github.com"))
        destination = Guard(settings, service=str(url)).check(url, time.monotonic() + CONNECT_SECONDS)
        check_fake_addresses(url.host, fake_addresses(destination.addresses), settings)
        new_transport(url, destination.proxy).close()
    except RequestFailed as error:
        # Without the internet, a run on the user's own network still works.
        severity: Final = "warning" if error.code in ("dns_failed", "timeout") else "error"
        return Finding(severity, error.code, "fetch/network", None, f"Fetches will fail. {error.message}")
    way = "through your proxy" if destination.proxy else "with no proxy"
    return Finding("info", "network", "fetch/network", None, f"Public pages are fetched {way}.")


def limits(settings: Settings) -> tuple[float, int]:
    """Return the seconds and the bytes that a fetch, or one of its fallbacks, may take."""
    seconds = min(settings.number("fetch_seconds", DEFAULT_SECONDS), 3600)
    return seconds, int(min(settings.number("fetch_mb", DEFAULT_MEGABYTES), 4096) * 1024 * 1024)


def user_agent(settings: Settings) -> str:
    """Return the User-Agent header, with the user's `contact` where they have set one."""
    contact = settings.text("contact")
    if not fits_header(contact):
        raise settings.wrong("contact", "an email address or a URL, in ASCII")
    comment = f"research tool; {contact}" if contact else "research tool"
    return f"{ROBOT_NAME}/{__version__} ({comment})"


def fits_header(text: str) -> bool:
    return text.isascii() and text.isprintable()


def contact_advice(settings: Settings) -> str:
    """Say how to give a contact to a site that wants one."""
    where = f"{variable('contact')}, or `contact` in {settings.config_file}"
    if settings.text("contact"):
        return f"A contact was sent, but some sites take only an email address. Check {where}."
    return f"To give one, set {where}, to your email address."


def basic_login(url: httpx.URL) -> str:
    """Return the value of an authorization header for the user name and password in an address."""
    return "Basic " + b64encode(f"{url.username}:{url.password}".encode()).decode()


def reworded(failure: RequestFailed, message: str) -> RequestFailed:
    """Return the same failure with another message."""
    return RequestFailed(failure.code, message, sent=failure.sent, retry_in=failure.retry_in)


def _connect(
    transport: httpx.HTTPTransport,
    request: httpx.Request,
    destination: Destination,
    deadline: float,
    trace: object,
) -> httpx.Response:
    def attempt(url: httpx.URL, **extensions: str) -> httpx.Response:
        left = deadline - time.monotonic()
        if left <= 0:
            raise httpx.ConnectTimeout("no time is left")
        timeout = httpx.Timeout(left, connect=min(left, CONNECT_SECONDS)).as_dict()
        options = {"timeout": timeout, "trace": trace, **extensions}
        return transport.handle_request(
            httpx.Request(
                request.method, url, headers=request.headers, content=request.content, extensions=options
            )
        )

    if destination.proxy:
        return attempt(request.url)
    # The name stays in the Host header and in TLS, and is never looked up a second time.
    name = request.url.raw_host.decode().rstrip(".")
    *first, last = (request.url.copy_with(host=str(address)) for address in destination.addresses)
    for url in first:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return attempt(url, sni_hostname=name)
    return attempt(last, sni_hostname=name)


def _tls_context() -> ssl.SSLContext:
    """Trust the certificates that the environment names, or else the system's and certifi's.

    A context is not shared: truststore locks it for a whole handshake, so one slow server would keep
    every other request past its deadline.
    """
    named = [name for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if os.environ.get(name)]
    if not named:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(certifi.where())  # A small container may have none of its own.
        return context
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        problem = (
            f"No certificates can be read from {os.environ[named[0]]}: {error.strerror}. "
            f"Correct {named[0]}, or unset it to use the system's certificates."
        )
        raise RequestFailed("tls_failed", problem, sent=False) from None


@contextmanager
def _cut_off_at(deadline: float) -> Iterator[Callable[[str, dict[str, Any]], None]]:
    """Yield a trace hook that shuts each new connection at the deadline.

    httpx times each read alone, so a server that drips its headers or its body would never time out.
    """

    def shut(connection: socket.socket) -> None:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def trace(event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            # A copy, because TLS takes the first socket over.
            connection = cleanup.enter_context(info["return_value"].get_extra_info("socket").dup())
            timer = threading.Timer(deadline - time.monotonic(), shut, [connection])
            timer.daemon = True
            timer.start()
            cleanup.callback(timer.cancel)

    with ExitStack() as cleanup:
        yield trace


def _read(response: httpx.Response, host: str, max_bytes: int) -> bytes:
    stated = response.headers.get("content-length", "")
    if stated.isdecimal() and float(stated) > max_bytes:
        raise _too_large(host, max_bytes)
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > max_bytes:
            raise _too_large(host, max_bytes)
    return bytes(body)


def _decompress(body: bytes, encodings: str, host: str, max_bytes: int) -> bytes:
    """Unpack a body no further than the limit, which httpx's own decoders don't offer."""
    for encoding in reversed(encodings.lower().replace(",", " ").split() if body else []):
        try:
            if encoding in ("gzip", "x-gzip"):
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(max_bytes + 1)
            elif encoding == "deflate":
                # Some servers leave out zlib's header.
                inflater = zlib.decompressobj(15 if int.from_bytes(body[:2]) % 31 == 0 else -15)
                body = inflater.decompress(body, max_bytes + 1)
                if not inflater.eof and len(body) <= max_bytes:
                    raise EOFError
            elif encoding in ("br", "zstd", "compress"):
                raise zlib.error("not asked for")
        except (OSError, EOFError, zlib.error):
            problem = f"{host} sent {encoding} data that can't be unpacked. Use another source."
            raise RequestFailed("bad_encoding", problem) from None
        if len(body) > max_bytes:
            raise _too_large(host, max_bytes)
    return body


def _too_large(host: str, max_bytes: int) -> RequestFailed:
    fix = f"Look for a smaller page, or raise {variable('fetch_mb')}."
    return RequestFailed("too_large", f"The page from {host} is over {max_bytes:,} bytes. {fix}")


def _failure(error: Exception, host: str) -> RequestFailed:
    cause = printable(one_line(str(error) or type(error).__name__, 160)).rstrip(".")
    if isinstance(error, httpx.ConnectError) and _is_from_tls(error):
        fix = (
            "If your network has its own certificate authority, add it to the system's certificates, "
            "or name its file in SSL_CERT_FILE."
        )
        return RequestFailed("tls_failed", f"No secure connection to {host} could be made: {cause}. {fix}")
    return RequestFailed("connection_failed", f"The connection to {host} failed: {cause}. Try later.")


def _is_from_tls(error: BaseException | None) -> bool:
    """Go by the type of the first error, since macOS and Windows word a bad certificate in their own way."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return error is not None
