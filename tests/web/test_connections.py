"""How a fetch gets out: certificates, HTTP/2, the system's proxy, and proxies with fake addresses."""

import socketserver
import ssl
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from ipaddress import ip_address

import certifi
import h2.config
import h2.connection
import h2.events
import httpx
import pytest
import trustme

from deepresearch.base.errors import RequestFailed
from deepresearch.web.fetch import fetch
from deepresearch.web.guard import Guard, proxy_for
from support.network import PUBLIC, failure, public_site, resolve

FAKE = "198.18.0.7"  # Only ever an answer from the patched resolver; nothing connects to it.


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """A company's certificate authority, which nothing trusts yet. `path` is its certificate's file."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    monkeypatch.setenv("DEEPRESEARCH_ALLOW_HOSTS", "acme.example,other.example")
    authority = trustme.CA()
    authority.path = str(tmp_path / "authority.pem")
    authority.cert_pem.write_to_path(authority.path)
    authority.asked = resolve(monkeypatch, {"acme.example": "127.0.0.1", "other.example": "127.0.0.1"})
    return authority


@pytest.fixture
def server_context(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("acme.example").configure_cert(context)
    return context


@pytest.fixture
def https_site(new_site, server_context):
    """A server that speaks only HTTP/1.1."""
    server = new_site(allowed=False)
    accept = server.get_request
    server.get_request = lambda: (server_context.wrap_socket(accept()[0], server_side=True), ("", 0))
    server.page("/", "<p>Secure</p>")
    server.address = f"https://acme.example:{server.server_port}/"
    return server


@pytest.fixture
def http2_url(authority, server_context, monkeypatch):
    """A server that speaks only HTTP/2. `/endless` never ends, and `/malformed` has a wrong length."""

    def respond(connection, event):
        path = dict(event.headers)[b":path"]
        headers = [(":status", "404" if path == b"/robots.txt" else "200"), ("content-type", "text/html")]
        if path == b"/malformed":
            headers.append(("content-length", "3"))
        connection.send_headers(event.stream_id, headers)
        connection.send_data(event.stream_id, b"<p>Over HTTP/2</p>", end_stream=path != b"/endless")

    def handle(plain, address, server):
        with suppress(OSError), server_context.wrap_socket(plain, server_side=True) as secure:
            connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
            connection.initiate_connection()
            while data := secure.recv(65536):
                for event in connection.receive_data(data):
                    if isinstance(event, h2.events.RequestReceived):
                        respond(connection, event)
                secure.sendall(connection.data_to_send())

    server_context.set_alpn_protocols(["h2"])
    monkeypatch.setenv("SSL_CERT_FILE", authority.path)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://acme.example:{server.server_address[1]}"
        server.shutdown()


def test_https_goes_to_the_checked_address_under_its_own_name(
    https_site, authority, server_context, monkeypatch, settings
):
    names = []
    server_context.sni_callback = lambda connection, name, context: names.append(name)
    monkeypatch.setenv("SSL_CERT_FILE", authority.path)
    assert fetch(https_site.address, settings()).text == "Secure"
    # robots.txt shares the page's lookup.
    assert (names, authority.asked) == (["acme.example"] * 2, ["acme.example"])
    assert https_site.requests[-1].headers["Host"] == f"acme.example:{https_site.server_port}"
    assert failure(https_site.address.replace("acme", "other")).code == "tls_failed"


def test_an_unknown_authority_is_refused_with_both_ways_to_trust_it(https_site):
    error = failure(https_site.address)
    assert (error.code, https_site.requests) == ("tls_failed", [])
    assert "system's certificates" in error.message and "SSL_CERT_FILE" in error.message


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system's certificates are not a file")
def test_an_authority_in_the_systems_store_is_trusted(https_site, authority, monkeypatch, settings):
    no_paths = ssl.get_default_verify_paths()._replace(cafile=None, capath=None)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: no_paths)
    monkeypatch.setattr("truststore._openssl._CA_FILE_CANDIDATES", [authority.path])
    assert fetch(https_site.address, settings()).text == "Secure"
    assert failure(https_site.address.replace("acme", "other")).code == "tls_failed"


def test_certifi_is_trusted_where_the_system_lacks_an_authority(https_site, authority, monkeypatch, settings):
    monkeypatch.setattr(certifi, "where", lambda: authority.path)
    assert fetch(https_site.address, settings()).text == "Secure"


def test_a_missing_certificate_file_is_named(https_site, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    error = failure(https_site.address)
    assert error.code == "tls_failed" and "gone.pem" in error.message


def test_http_2_is_spoken_where_the_server_offers_it(http2_url, settings):
    assert fetch(f"{http2_url}/", settings()).text == "Over HTTP/2"


def test_a_malformed_http_2_reply_is_a_named_failure(http2_url):
    assert failure(f"{http2_url}/malformed").code == "connection_failed"


def test_an_http_2_reply_that_never_ends_meets_the_deadline(http2_url, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "1")
    assert failure(f"{http2_url}/endless").code == "timeout"


@pytest.mark.parametrize("source", ["registry", "macosx_sysconf"])
def test_the_systems_proxy_is_used_unless_a_variable_or_an_exception_says_otherwise(
    new_site, monkeypatch, settings, source
):
    proxy = public_site(new_site, monkeypatch)
    proxy.page("/", "<p>Public</p>")
    monkeypatch.delenv("HTTP_PROXY")
    monkeypatch.setenv("NO_PROXY", "direct.example")
    for name in ("getproxies_registry", "getproxies_macosx_sysconf"):
        monkeypatch.delattr(urllib.request, name, raising=False)
    # Python's readers of the settings of Windows and macOS.
    readers = {
        f"getproxies_{source}": lambda: {"http": proxy.url("")},
        f"proxy_bypass_{source}": lambda host: host == "exempt.example",
    }
    for name, reader in readers.items():
        monkeypatch.setattr(urllib.request, name, reader, raising=False)

    assert fetch("http://acme.example/", settings()).text == "Public"
    assert proxy_for(httpx.URL("http://exempt.example/"), settings()) == ""
    assert proxy_for(httpx.URL("http://direct.example/"), settings()) == ""
    monkeypatch.setenv("HTTP_PROXY", "proxy.example:3128")
    assert proxy_for(httpx.URL("http://acme.example/"), settings()) == "http://proxy.example:3128"


def route(url, settings):
    """Ask the guard alone, which connects to nothing."""
    return Guard(settings).check(httpx.URL(url), time.monotonic() + 60)


def test_a_fake_address_is_refused_with_its_cause_until_the_users_config_allows_it(
    new_site, monkeypatch, settings, project
):
    proxy = public_site(new_site, monkeypatch)
    proxy.page("/", "<p>Public</p>")
    resolve(monkeypatch, {"acme.example": FAKE})
    allowed = "allow_hosts: 198.18.0.0/15\n"
    for folder in (project, project / ".agents"):
        (folder / "config.yaml").write_text(allowed)
    error = failure("http://acme.example/")
    assert (error.code, proxy.requests) == ("private_address", [])
    assert all(part in error.message for part in ("Clash", "198.18.0.0/15", str(settings().config_file)))

    settings().config_dir.mkdir(exist_ok=True)
    settings().config_file.write_text(allowed)
    page = fetch("http://acme.example/", settings())
    assert (page.text, page.private) == ("Public", False)


def test_a_private_ipv6_address_beside_a_fake_one_is_not_used(monkeypatch, settings):
    resolve(monkeypatch, {"acme.example": [FAKE, "fdfe:dcba:9876::7"]})
    monkeypatch.setenv("DEEPRESEARCH_ALLOW_HOSTS", "198.18.0.1/16")
    assert route("https://acme.example/", settings()).addresses == (ip_address(FAKE),)


@pytest.mark.parametrize("allowed", ["198.18.0.0/15", "0.0.0.0/0"])
@pytest.mark.parametrize("host", [FAKE, "nas.local", "here.example", "mixed.example", "half.example"])
def test_an_allowed_range_opens_nothing_but_public_names(monkeypatch, settings, allowed, host):
    names = {
        "nas.local": FAKE,
        "here.example": "127.0.0.1",
        "mixed.example": [FAKE, "127.0.0.1"],
        "half.example": [FAKE, PUBLIC],
    }
    resolve(monkeypatch, names)
    monkeypatch.setenv("DEEPRESEARCH_ALLOW_HOSTS", allowed)
    with pytest.raises(RequestFailed) as caught:
        route(f"http://{host}/", settings())
    assert caught.value.code == "private_address"
