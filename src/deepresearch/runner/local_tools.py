"""The tools as a local model is offered them, and its calls as it really writes them."""

from __future__ import annotations

import dataclasses
import inspect
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

import msgspec

from deepresearch.base.errors import UsageError
from deepresearch.base.text import json_safe, one_line
from deepresearch.model.plan import Field
from deepresearch.tickets import tools
from deepresearch.tickets.reply import ToolReply

Schema = dict[str, Any]
_TOOLS = {tool.__name__: tool for tool in tools.TOOLS}
# The loop supplies the ticket, and a local model has no search of its own whose results it could report.
_HIDDEN_ARGUMENTS = ("ticket", "results")
_PLAIN_SEARCH_HELP = "Search. Costs one search."
_SEARCH_HELP = (
    f"{_PLAIN_SEARCH_HELP} `site`: only this site. `since`: a date, or a span such as 12 months. "
    "`source`: github, github-issues, stackexchange, hackernews, discourse:URL or academic, not the web."
)
# The opening tag may be in the chat template, and the closing one past the end of the reply.
_THINKING = re.compile(r"(?is)\A.*</(?:think|thinking|reasoning)>|<(?:think|thinking|reasoning)>.*\Z")
_TEXT: Schema = {"type": "string", "maxLength": 600}


@dataclasses.dataclass
class ToolCall:
    id: str = dataclasses.field(compare=False)
    name: str
    arguments: dict[str, Any] | None  # None where they weren't a JSON object.


# Offering the tools.


def definitions(names: Sequence[str], terse: bool) -> list[Schema]:
    """Return the tools for a model that can call them."""
    functions = (
        {"name": name, "description": "" if terse else _help(name), "parameters": _arguments_schema(name)}
        for name in names
    )
    return [{"type": "function", "function": function} for function in functions]


def manual(names: Sequence[str]) -> str:
    """Return the tools in words, for a model that answers in JSON."""
    lines = ['Reply only with one JSON object, {"name": TOOL, "arguments": {…}}. Tools:']
    for name in names:
        arguments = ", ".join(_plain_arguments_schema(name)["properties"])
        lines.append(f"- {name}({arguments}): {_PLAIN_SEARCH_HELP if name == 'item_search' else _help(name)}")
    return "\n".join(lines)


def call_schema(names: Sequence[str], fields: Sequence[Field], urls: Sequence[str]) -> Schema:
    """Allow exactly one call. A server turns this into a grammar, so it costs no context."""
    schemas = {name: _plain_arguments_schema(name) for name in names}
    if "item_fetch" in schemas and urls:
        schemas["item_fetch"]["properties"]["url"] = {"enum": list(urls)}
    if "item_record" in schemas and fields:
        cells = _object({field.name: _cell_schema(field) for field in fields}, required=0)
        schemas["item_record"] = _object({"cells": cells})
    return {"anyOf": [_object({"name": {"enum": [name]}, "arguments": schemas[name]}) for name in names]}


def _help(name: str) -> str:
    # The search's own description names an argument that is hidden here.
    return _SEARCH_HELP if name == "item_search" else one_line(_TOOLS[name].__doc__ or "")


def _arguments_schema(name: str) -> Schema:
    properties, required = {}, 0
    for parameter in inspect.signature(_TOOLS[name], eval_str=True).parameters.values():
        if parameter.name in _HIDDEN_ARGUMENTS:
            continue
        schema = msgspec.json.schema(parameter.annotation)
        forms = [form for form in schema.get("anyOf", [schema]) if form["type"] != "null"]
        properties[parameter.name] = forms[0]
        if parameter.default is parameter.empty:
            required += 1
    return _object(properties, required)


def _plain_arguments_schema(name: str) -> Schema:
    """A model that needs a schema fills every option with a guess, so its search has none."""
    if name == "item_search":
        return _object({"query": _TEXT | {"maxLength": 120}})
    return _arguments_schema(name)


def _cell_schema(field: Field) -> Schema:
    price = _object({"amount": {"type": "number"}, "currency": _TEXT, "per": _TEXT}, required=2)
    by_type: dict[str, Schema] = {
        "money": {"anyOf": [price, {"enum": ["unlimited", "none"]}]},
        "boolean": {"type": "boolean"},
        "enum": {"enum": list(field.options)} if field.options else _TEXT,
        "list": {"type": "array", "items": _TEXT},
    }
    value = by_type.get(field.type, {"type": ["string", "number"]})
    evidence = {"type": "array", "maxItems": 6, "items": _object({"url": _TEXT, "quote": _TEXT})}
    remarks = {"caveat": _TEXT, "reasoning": _TEXT, "note": _TEXT}
    quoted = _object({"evidence": evidence, "value": value, **remarks}, required=2)
    status = {"enum": ["not_found", "not_applicable", "uncertain"]}
    return {"anyOf": [quoted, _object({"status": status, "value": value, "note": _TEXT}, required=1)]}


def _object(properties: Schema, required: int | None = None) -> Schema:
    """An object whose first `required` properties, by default all, must be given."""
    needed = list(properties)[:required]
    return {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}


# Reading and performing the model's calls.


def calls_in(message: dict[str, Any]) -> list[ToolCall]:
    """Return the calls that the server parsed or, failing that, the first one left in the text."""
    listed = message.get("tool_calls")
    entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    parsed = [_parse_call(entry.get("function"), entry.get("id")) for entry in entries]
    if calls := [call for call in parsed if call]:
        return calls
    text = text_of(message)
    for brace in list(re.finditer(r"\{", text))[:20]:
        with suppress(ValueError, RecursionError):
            entry, _ = json.JSONDecoder().raw_decode(text, brace.start())
            if call := _parse_call(entry):
                return [call]
    return []


def text_of(message: dict[str, Any]) -> str:
    """Return what the model wrote, without its thinking."""
    content = message.get("content")
    return _THINKING.sub("", content).strip() if isinstance(content, str) else ""


def perform(call: ToolCall, ticket: str, offered: Sequence[str]) -> ToolReply:
    if call.name not in offered:
        return _bad_call(f"There is no tool {call.name}. Use {', '.join(offered)}.")
    if call.arguments is None:
        return _bad_call("The arguments were not a valid JSON object. Call again.")
    arguments = {name: value for name, value in call.arguments.items() if name not in _HIDDEN_ARGUMENTS}
    return tools.call(_TOOLS[call.name], {**arguments, "ticket": ticket})


def _parse_call(entry: object, given_id: object = None) -> ToolCall | None:
    if not isinstance(entry, dict):
        return None
    name = entry.get("name") or entry.get("tool")
    if not isinstance(name, str):
        return None
    arguments = entry.get("arguments") or entry.get("parameters") or {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    # Half of a surrogate pair can't be sent back to the server.
    encoded = json.dumps([one_line(name, 60), arguments], ensure_ascii=False).encode("utf-8", "replace")
    name, arguments = json.loads(encoded)
    call_id = json_safe(given_id) if isinstance(given_id, str) and given_id else uuid4().hex[:9]
    return ToolCall(call_id, name, arguments if isinstance(arguments, dict) else None)


def _bad_call(message: str) -> ToolReply:
    return ToolReply.of_error(UsageError("bad_call", message))
