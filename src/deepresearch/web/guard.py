"""Deciding, before any connection, whether an address may be fetched."""

from __future__ import annotations

import re
import socket
import time
import urllib.request
from collections.abc import Iterable
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from deepresearch.base.errors import RequestFailed
from deepresearch.base.settings import Settings, variable
from deepresearch.base.text import one_line, printable
from deepresearch.web.concurrent_calls import in_background

Address = IPv4Address | IPv6Address
# Proxies such as Clash and Surge answer every lookup with an address from this range ("fake IP"),
# and carry a connection to it on to the real site.
FAKE_IP_RANGE = ip_network("198.18.0.0/15")
_UNIQUE_LOCAL = ip_network("fc00::/7")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not public, whatever this version of Python says. The last is Azure's link to a machine's own host.
_SPECIAL = [ip_network(net) for net in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")]
_LOCAL_NAME = re.compile(r"[^.]*|.*\.(localhost|local|localdomain|internal|lan|home\.arpa)")
_BARE_HOST = re.compile(r"([\w-]+(\.[\w-]+)+(:\d+)?|[\w-]+:\d+)([/?#]|$)")


@dataclass(frozen=True)
class Destination:
    """A host's checked addresses, which are connected to unless there is a proxy."""

    addresses: tuple[Address, ...] = ()
    proxy: str = ""


@dataclass
class Guard:
    """Checks each request of one fetch, and remembers the private hosts that it let through."""

    settings: Settings
    service: str = ""  # The base URL of a service, whose own host is trusted as given.
    private_hosts: set[tuple[str, int]] = field(default_factory=set)
    # A name with no address here may belong to a private network that the user is away from.
    met_unknown_host: bool = False
    _looked_up: dict[str, tuple[Address, ...]] = field(default_factory=dict)

    def allows(self, host: str, port: int) -> bool:
        """Tell whether this is a host of the user's own, which may be private and is not paced."""
        if self.service and (base := web_url(self.service)).host == host and port_of(base) == port:
            return True
        return is_listed(host, port, self.settings.names("allow_hosts"))

    def check(self, url: httpx.URL, deadline: float) -> Destination:
        """Return where a URL leads, or refuse it. `deadline`, on the monotonic clock, bounds the lookup."""
        host, port = url.raw_host.decode(), port_of(url)
        allowed = self.allows(host, port)
        literal = literal_address(host)
        if not literal and is_local_name(host) and not allowed:
            raise _refusal(host, port, "is a name on a private network")
        addresses = (literal,) if literal else self._look_up(host, port, deadline)
        self.met_unknown_host |= not addresses
        is_here = any(address.is_loopback or address.is_unspecified for address in addresses)
        proxy = "" if is_here else proxy_for(url, self.settings)
        if not addresses and not proxy:
            problem = f"No address was found for {host}. Check the spelling, and that you are online."
            raise RequestFailed("dns_failed", problem)
        private = [address for address in addresses if not is_public(address)]
        if allowed:
            if private or not addresses:
                self.private_hosts.add((host, port))
        elif private and literal:
            raise _refusal(host, port, "is a private address")
        elif fake := fake_addresses(addresses):
            check_fake_addresses(host, fake, self.settings)
            addresses = fake  # They stand for a public site, so the page is not private.
        elif private:
            raise _refusal(host, port, f"leads to the private address {private[0]}")
        return Destination(addresses, proxy)

    def _look_up(self, host: str, port: int, deadline: float) -> tuple[Address, ...]:
        if host not in self._looked_up:
            # The system's resolver can't be interrupted, so it runs in a thread that can be left behind.
            answer, _ = in_background(lambda: _resolve(host, port))
            if not wait([answer], deadline - time.monotonic()).done:
                self.met_unknown_host = True
                fix = f"Check that you are online, or raise {variable('fetch_seconds')}."
                raise RequestFailed("timeout", f"The address of {host} was not found in time. {fix}")
            self._looked_up[host] = answer.result()
        return self._looked_up[host]


def require_web(settings: Settings) -> None:
    if not settings.switch("web", default=True):
        raise RequestFailed("web_off", "The web is turned off, so nothing was sent. Set DEEPRESEARCH_WEB=on.")


def web_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Read an http or https address, or one relative to `base`. A bare `acme.example/x` means https."""
    text = text.strip()
    shown = printable(one_line(text, 200))
    try:
        url = base.join(text) if base else httpx.URL(f"https://{text}" if _BARE_HOST.match(text) else text)
        complete = bool(url.host and re.fullmatch(rb"[\w.:-]+", url.raw_host)) and 0 < port_of(url) < 65536
    except (httpx.InvalidURL, ValueError):
        url, complete = httpx.URL(), False
    if url.scheme not in ("http", "https", ""):
        raise RequestFailed("bad_scheme", f'"{shown}" is refused: only http and https pages are fetched.')
    if not complete or not url.scheme:
        raise RequestFailed(
            "bad_url", f'"{shown}" is not a web address. Write it like https://acme.example/.'
        )
    if url.userinfo:
        problem = (
            f"The address for {url.host} contains a user name or password, which is never sent. Leave it out."
        )
        raise RequestFailed("bad_url", problem)
    # Script-rendered sites name their pages after "#/" or "#!". Other fragments name a place in one page.
    return url if url.fragment[:1] in ("/", "!") else url.copy_with(fragment=None)


def port_of(url: httpx.URL) -> int:
    if url.port is not None:
        return url.port
    return 443 if url.scheme == "https" else 80


def proxy_for(url: httpx.URL, settings: Settings) -> str:
    """Return the proxy that the environment, or else the system's settings, give for a URL, if any."""

    def setting(name: str) -> str:
        environ = settings.environ
        return environ.get(f"{name}_proxy", environ.get(f"{name.upper()}_PROXY", "")).strip()

    if proxy_bypass_environment(f"{url.host}:{port_of(url)}", {"no": setting("no")}):
        return ""
    proxy = setting(url.scheme) or setting("all") or _system_proxy(url)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def check_fake_addresses(host: str, fake: tuple[Address, ...], settings: Settings) -> None:
    """Refuse a name that leads into the fake-IP range, unless the user has allowed that range."""
    refused = [address for address in fake if not _in_listed_range(address, settings.names("allow_hosts"))]
    if not refused:
        return
    # The variable hides the config file's entry, so the fix names the one that counts.
    where = variable("allow_hosts")
    if not settings.environ.get(where, "").strip():
        where = f"`allow_hosts` in {settings.config_file}"
    problem = (
        f"{host} leads to {refused[0]}, which is not a public address, so it is not fetched. "
        "A proxy or VPN in fake-IP mode, such as Clash or Surge, gives every site an address in "
        f"{FAKE_IP_RANGE}. If you use one, add {FAKE_IP_RANGE} to {where}."
    )
    raise RequestFailed("private_address", problem)


def is_public(address: Address) -> bool:
    """Tell whether an address is public. One that wraps an IPv4 address is judged by what it wraps."""
    if isinstance(address, IPv6Address):
        wrapped = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or wrapped:
            return is_public(inner)
        if address not in _GLOBAL_UNICAST or address.teredo:
            return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _SPECIAL)


def fake_addresses(addresses: Iterable[Address]) -> tuple[Address, ...]:
    """Return a name's addresses in the fake-IP range, or none if it has a real address too.

    Such a proxy may add an IPv6 address from a private range of its own choice, which is left out.
    """
    usable = tuple(address for address in addresses if address not in _UNIQUE_LOCAL)
    return usable if all(address in FAKE_IP_RANGE for address in usable) else ()


def literal_address(host: str) -> Address | None:
    """Return the address that a host spells, in any form that a resolver or a browser would take.

    >>> [str(literal_address(host)) for host in ("2130706433", "0x7f.1", "0177.0.0.1")]
    ['127.0.0.1', '127.0.0.1', '127.0.0.1']
    """
    try:
        if ":" in host:
            return ip_address(host.strip("[]").partition("%")[0])
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    except (OSError, ValueError):
        return None


def is_local_name(host: str) -> bool:
    """Tell whether a name can only mean something on the user's own network."""
    return bool(_LOCAL_NAME.fullmatch(host.lower().rstrip(".")))


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_listed(host: str, port: int, entries: Iterable[str]) -> bool:
    """Tell whether a list of `host` and `host:port` entries names this host, by the same spelling."""
    host = host.lower().rstrip(".")
    return not {host, f"[{host}]", host_and_port(host, port)}.isdisjoint(entries)


def _resolve(host: str, port: int) -> tuple[Address, ...]:
    try:
        entries = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return ()
    addresses = dict.fromkeys(ip_address(entry[4][0]) for entry in entries)
    # IPv4 first: a network with broken IPv6 would otherwise spend the deadline on it.
    return tuple(sorted(addresses, key=lambda address: address.version))


def _refusal(host: str, port: int, cause: str) -> RequestFailed:
    fix = f"If it is yours, add {host_and_port(host, port)} to {variable('allow_hosts')}."
    return RequestFailed("private_address", f"{host} {cause}, so it is not fetched. {fix}")


def _in_listed_range(address: Address, entries: Iterable[str]) -> bool:
    """Tell whether an entry such as `198.18.0.0/15` contains an address. Other entries are passed over."""
    for entry in entries:
        with suppress(ValueError):
            # Not strict, because Clash's own settings write the range as 198.18.0.1/16.
            if "/" in entry and address in ip_network(entry, strict=False):
                return True
    return False


def _system_proxy(url: httpx.URL) -> str:
    # `getproxies` won't do: it ignores the system's settings as soon as NO_PROXY is set.
    for source in ("registry", "macosx_sysconf"):  # Only Windows has the first, and macOS the second.
        if hasattr(urllib.request, f"getproxies_{source}"):
            proxy: str = getattr(urllib.request, f"getproxies_{source}")().get(url.scheme, "")
            is_exempt = getattr(urllib.request, f"proxy_bypass_{source}")
            return proxy if proxy and not is_exempt(url.host) else ""
    return ""
