"""Finding a local model's server, and asking it for one reply."""

from __future__ import annotations

import re
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx

from deepresearch.base.errors import RequestFailed, UsageError
from deepresearch.base.settings import Settings, variable
from deepresearch.runner.launch import Launch, without_secrets
from deepresearch.web.guard import Guard, fake_addresses, is_public, proxy_for
from deepresearch.web.http import CONNECT_SECONDS, new_transport
from deepresearch.web.pacing import retry_after

# Ollama, LM Studio and llama.cpp.
USUAL_URLS = ("http://127.0.0.1:11434", "http://127.0.0.1:1234", "http://127.0.0.1:8080")
MIN_CONTEXT = 2048
_OLLAMA_CONTEXT = 4096  # Its default, past which it drops messages without a word. Others refuse.
_USUAL_CONTEXT = 16384
_OPTION = re.compile(r"\b(max_tokens|max_completion_tokens|temperature)\b")
_TOO_LONG = re.compile(r"(?i)context.{0,20}(size|length|window|overflow)|exceed_context")
_NO_TOOLS = re.compile(r"(?i)(support|allow|enable).{0,30}(tool|function)|tool.{0,60}(support|requires)")
_UNPARSED = re.compile(r"(?i)pars(e|ing)")


class Rejected(RequestFailed):
    """An error from the model's server. Servers share no error codes, so its words show what it means."""

    def __init__(self, status: int, body: str, retry_in: float | None = None) -> None:
        super().__init__("model_error", f"The model's server answered {status}: {body}", retry_in=retry_in)
        self.status = status
        self.is_too_long = bool(_TOO_LONG.search(body))
        self.is_about_tools = bool(_NO_TOOLS.search(body))
        self.named_options: list[str] = _OPTION.findall(body.lower())
        # The server could not parse what its own model wrote.
        self.is_unparsed_output = status == 500 and bool(_UNPARSED.search(body))
        # OpenAI answers 429 for an account with no credit, too.
        self.is_rate_limit = status == 429 and "insufficient_quota" not in body


@dataclass
class ModelServer:
    client: httpx.Client
    url: str  # Fit to show.
    model: str
    context: int
    takes_tools: bool | None = None  # None until the server or its model shows it.
    refused_options: set[str] = field(default_factory=set)

    def options(self, max_tokens: int) -> dict[str, Any]:
        """Return a request's limit and temperature, as far as the server takes them."""
        options: dict[str, Any] = {} if "temperature" in self.refused_options else {"temperature": 0.2}
        # OpenAI's reasoning models take only the second name, and many local servers only the first.
        for name in ("max_tokens", "max_completion_tokens"):
            if name not in self.refused_options:
                return options | {name: max_tokens}
        return options

    def complete(self, request: dict[str, Any], launch: Launch) -> dict[str, Any]:
        """Return the model's message. The pool's limits end the wait, by closing the connection."""

        def note_connection(step: str, facts: dict[str, Any]) -> None:
            if step.endswith(("connect_tcp.complete", "start_tls.complete")):
                connection = facts["return_value"].get_extra_info("socket")
                launch.abort = lambda: _hang_up(connection)
                if launch.stopped:
                    launch.abort()

        body = {"model": launch.model or self.model, "stream": False, **request}
        try:
            response = self.client.post("chat/completions", json=body, extensions={"trace": note_connection})
        except httpx.HTTPError as error:
            raise RequestFailed("model_error", f"{self.url} gave no answer: {error}") from None
        if not response.is_success:
            wait = retry_after(response.headers.get("retry-after", ""))
            raise Rejected(response.status_code, response.text[:2000], wait)
        try:
            reply = response.json()
            message = dict(reply["choices"][0]["message"])
        except (ValueError, LookupError, TypeError):
            raise Rejected(502, f"This is not a chat completion: {response.text[:2000]}") from None
        launch.touch()
        with suppress(LookupError, TypeError, ValueError):
            launch.count(int(reply["usage"]["prompt_tokens"]), int(reply["usage"]["completion_tokens"]))
        return message


def find_server(url: str, model: str | None, context: int | None, settings: Settings) -> ModelServer:
    if url:
        return _connect(url, model, context, settings, named=True)
    for usual in USUAL_URLS:
        with suppress(RequestFailed):
            return _connect(usual, model, context, settings, named=False)
    fix = f"Start Ollama, LM Studio or llama.cpp with a model, or give --url or {variable('local_url')}."
    raise RequestFailed("no_server", f"No model is served at {', '.join(USUAL_URLS)}. {fix}")


def _connect(
    url: str, model: str | None, context: int | None, settings: Settings, named: bool
) -> ModelServer:
    """`named` is false for a guessed address, which is sent no key and must list a model."""
    base = _base_url(url)
    shown = without_secrets(base, settings)
    client, response = _ask_for_models(base, settings.text("local_api_key") if named else "", settings)
    if response.status_code == 503:
        body = without_secrets(response.text, settings)
        raise RequestFailed("no_server", f"{shown} is not ready: {body} Wait until its model has loaded.")
    owners: dict[str, object] = {}  # By the model's name.
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        owners = {str(entry["id"]): entry.get("owned_by") for entry in response.json()["data"]}
    model = model or next((name for name in owners if "embed" not in name.lower()), None)
    if not model or not (named or owners):
        fix = f"Load one or give --model. If the server needs a key, set {variable('local_api_key')}."
        raise RequestFailed("no_model", f"{shown} lists no chat model ({response.status_code}). {fix}")
    is_ollama = "library" in owners.values() or urlsplit(base).port == urlsplit(USUAL_URLS[0]).port
    server = ModelServer(client, shown, model, context or (_OLLAMA_CONTEXT if is_ollama else _USUAL_CONTEXT))
    if "llamacpp" in owners.values():
        _read_llama_cpp_properties(server, base)
    return server


def _base_url(url: str) -> str:
    base = url if "://" in url else f"http://{url}"
    base = base.strip().rstrip("/").removesuffix("/chat/completions")
    return base if re.search(r"[^/]/v\d", base) else f"{base}/v1"


def _ask_for_models(base: str, key: str, settings: Settings) -> tuple[httpx.Client, httpx.Response]:
    shown = without_secrets(base, settings)
    headers = {"Connection": "close"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    try:
        _ = urlsplit(base).port  # Raises for a port that is out of range.
        address = httpx.URL(base)
        proxy = _proxy(address, settings)
        client = httpx.Client(
            base_url=base,
            headers=headers,
            timeout=httpx.Timeout(None, connect=10),
            # Over HTTP/2 the agents would share a connection, and stopping one would stop them all.
            transport=new_transport(address, proxy, http2=False),
            trust_env=False,
        )
        return client, client.get("models", timeout=10)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
        raise UsageError("bad_url", f'"{shown}" is not an address. Write it like {USUAL_URLS[0]}.') from None
    except httpx.HTTPError as error:
        fix = f"Start the model's server, or correct --url or {variable('local_url')}."
        way = " through your proxy (to go round it, add the host to NO_PROXY)" if proxy else ""
        raise RequestFailed("no_server", f"{shown} gave no answer{way}: {error}. {fix}") from None


def _read_llama_cpp_properties(server: ModelServer, base: str) -> None:
    """llama.cpp says what context it serves, and silently drops tools that its template has no place for."""
    with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
        facts = server.client.get(f"{base.removesuffix('/v1')}/props", timeout=10).json()
        served = int(facts["default_generation_settings"]["n_ctx"])
        server.context = max(MIN_CONTEXT, min(server.context, served or server.context))
        if facts["chat_template_caps"]["supports_tools"] is False:
            server.takes_tools = False


def _proxy(url: httpx.URL, settings: Settings) -> str:
    """Return the user's proxy, unless the server is on this machine or its private network."""
    if not url.host or not proxy_for(url, settings):
        return ""
    url = url.copy_with(userinfo=b"")
    destination = Guard(settings, service=str(url)).check(url, time.monotonic() + CONNECT_SECONDS)
    is_remote = all(map(is_public, destination.addresses)) or fake_addresses(destination.addresses)
    return destination.proxy if is_remote else ""


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
