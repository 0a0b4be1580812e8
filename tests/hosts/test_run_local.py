"""The local loop, against models and servers that misbehave."""

import json
import random

import jsonschema
import pytest

from deepresearch.runner import local_agent
from deepresearch.runner.agents import packaged_agents
from deepresearch.runner.local_messages import instructions_for
from deepresearch.runner.local_tools import call_schema
from deepresearch.tickets.tools import item_brief, item_finish
from support.agent import cell
from support.model import call
from support.network import PUBLIC, resolve
from support.plans import write_run
from support.researcher import Shop, error_of, events_of, money
from support.site import Reply


@pytest.fixture
def shop(site):
    shop = Shop(site)
    shop.plan("Acme")
    return shop


@pytest.fixture
def run(cli, model):
    return lambda *flags: cli("run", "--host", "local", "--url", model.url("/v1/"), "--json", *flags)


def moves(shop):
    return [
        {"name": "item_fetch", "arguments": {"url": shop.site.url("/Acme")}},
        {"name": "item_record", "arguments": {"cells": shop.cells("Acme")}},
    ]


def completion(**message):
    return {"choices": [{"message": {"role": "assistant", **message}}]}


def serve(model, answer):
    """Answer each request from its body alone. Returns the bodies."""
    bodies = []
    model.route("/v1/chat/completions", lambda request: bodies.append(request.json) or answer(request.json))
    return bodies


def test_the_model_is_never_asked_for_the_ticket(run, shop, model):
    def script(chat):
        assert "Cheapest paid plan" in chat.system
        assert not any(
            "ticket" in tool["function"]["parameters"]["properties"] for tool in chat.body["tools"]
        )
        for move in moves(shop):
            yield call(move["name"], ticket="dr_misCopiedByAModel", **move["arguments"])

    model.script = script
    assert run().status == 0


@pytest.mark.parametrize(
    "to_tools",
    [
        Reply({"error": {"message": "gemma:2b does not support tools"}}, 400),
        Reply({"error": {"message": "tools param requires --jinja flag"}}, 500),
        completion(content="Acme is a fine product."),
    ],
)
def test_a_model_without_tools_is_held_to_a_schema(run, shop, model, to_tools):
    left = moves(shop)

    def answer(body):
        if "tools" in body:
            return to_tools
        jsonschema.validate(left[0], body["response_format"]["json_schema"]["schema"])
        assert {message["role"] for message in body["messages"]} <= {"system", "user", "assistant"}
        return completion(content=json.dumps(left.pop(0)))

    serve(model, answer)
    outcome = run()
    assert outcome.status == 0 and len(events_of(outcome, "launch")) == 1


@pytest.mark.parametrize("more", [{"value": "none"}, {"value": "unlimited"}, {"caveat": "Billed yearly"}])
def test_the_schema_allows_every_form_of_a_price(more):
    price = {"evidence": [{"url": "u", "quote": "q"}], "value": {"amount": 5, "currency": "USD"}}
    written = {"name": "item_record", "arguments": {"cells": {"price": price | more}}}
    jsonschema.validate(written, call_schema(["item_record"], write_run().fields, []))


def test_llama_cpp_is_believed_about_its_context_and_its_template(run, shop, model):
    model.route("/v1/models", {"data": [{"id": "smol.gguf", "owned_by": "llamacpp"}]})
    facts = {"default_generation_settings": {"n_ctx": 4096}, "chat_template_caps": {"supports_tools": False}}
    model.route("/props", facts)
    left = moves(shop)
    bodies = serve(model, lambda body: completion(content=json.dumps(left.pop(0))))
    assert "context 4,096" in events_of(run())[0]["title"]
    assert len(bodies) == 2 and not any("tools" in body for body in bodies)


@pytest.mark.parametrize(
    ("given", "base"),
    [("/v1/chat/completions", "/v1"), ("/llm", "/llm/v1"), ("/v1beta/open/", "/v1beta/open")],
)
def test_a_servers_address_may_be_given_in_any_usual_form(cli, shop, model, given, base):
    for path in ("/models", "/chat/completions"):
        model.route(base + path, model.routes["/v1" + path])
    model.script = shop.research
    assert cli("run", "--host", "local", "--url", model.url(given)).status == 0


def test_a_server_that_is_still_loading_says_so(run, shop, model):
    model.route("/v1/models", Reply({"error": {"message": "Loading model"}}, 503))
    assert "Loading model" in error_of(run())["message"]


def test_a_model_that_guesses_and_repeats_itself_is_moved_on_by_the_schema(run, shop, model, searxng):
    wishes = [
        {"name": "item_brief", "arguments": {}},
        {"name": "item_search", "arguments": {"query": "Acme", "source": "a guess"}},
        {"name": "item_search", "arguments": {"query": "Acme"}},
        {"name": "item_fetch", "arguments": {"url": shop.site.url("/invented")}},
        moves(shop)[0],
        {"name": "item_record", "arguments": {"cells": {"price": cell({"url": "x"}, "x", "x")}}},
        moves(shop)[1],
    ]
    searxng.results.append({"url": shop.site.url("/Acme"), "title": "Acme", "content": "Plans"})

    def answer(body):
        if "tools" in body:
            return Reply({"error": "It does not support tools"}, 400)
        schema = jsonschema.Draft202012Validator(body["response_format"]["json_schema"]["schema"])
        earlier = [
            json.loads(message["content"]) for message in body["messages"] if message["role"] == "assistant"
        ]
        choices = earlier[-1:] + [wish for wish in wishes if wish not in earlier]
        return completion(content=json.dumps(next(filter(schema.is_valid, choices))))

    bodies = serve(model, answer)
    outcome = run()
    assert outcome.status == 0 and len(events_of(outcome, "launch")) == 1
    assert shop.site.paths == ["/Acme"] and searxng.paths == ["/search"] and len(bodies) == 6
    assert not any("item_brief" in body["messages"][1]["content"] for body in bodies)


def test_only_an_agents_first_step_asks_for_the_brief_so_a_local_model_is_never_told_to():
    for agent in packaged_agents():
        assert "item_brief" in agent.instructions
        assert "item_brief" not in instructions_for(agent, "Read the brief below.")
        assert "item_finish" in instructions_for(agent, "Read the brief below.")


def test_a_brief_says_how_much_of_it_a_small_context_must_keep(cli, shop):
    brief = item_brief(cli.json("next")["tickets"][0]["ticket"])
    essential = brief.text.encode()[: brief.essential_bytes].decode()
    assert "Cheapest paid plan" in essential and "not_found" in essential
    assert len(essential) < len(brief.data["text"])


def test_arguments_are_forgiven_as_they_are_over_mcp(run, shop, model):
    url = shop.site.url("/Acme")

    def script(chat):
        assert shop.quote("Acme") in (yield call("item_fetch", url=url, question=2026))
        assert shop.quote("Acme") in (yield call("item_read", url=url, question="Starter", part=""))
        assert "colour" in (yield call("item_read", url=url, colour="red"))
        yield call("item_record", cells=shop.cells("Acme"))

    model.script = script
    assert run().status == 0


def test_a_conversation_ends_when_its_ticket_is_closed(run, shop, model):
    def script(chat):
        item_finish(chat.ticket)
        yield call("item_fetch", url=shop.site.url("/Acme"))
        raise AssertionError("The model was asked again.")

    model.script = lambda chat: script(chat) if len(model.chats) == 1 else shop.research(chat)
    assert run().status == 0 and len(model.chats) == 2


def test_a_model_that_only_talks_is_quoted_in_the_cause(run, shop, model):
    serve(model, lambda body: completion(content="<think>Hmm</think>I can't browse."))
    assert "It said: I can't browse." in error_of(run())["message"]


def test_thinking_is_neither_obeyed_nor_sent_back(run, shop, model):
    left, musing = moves(shop), 'Hmm, {"name": "item_finish"}'
    forms = ["{}</think>```json\n{}\n```", "<think>{}</think><tool_call>{}</tool_call>"]
    bodies = serve(
        model,
        lambda body: completion(
            content=forms.pop().format(musing, json.dumps(left.pop(0))), reasoning=musing
        ),
    )
    assert run().status == 0 and "Hmm" not in json.dumps(bodies)


def test_malformed_output_is_survived_and_never_replayed(run, shop, model):
    def calling(name, arguments):
        return completion(content=None, tool_calls=[{"function": {"name": name, "arguments": arguments}}])

    fetch, record = moves(shop)
    left = [
        calling("item_fetch", '{"url": "htt'),
        calling("bash", "{}"),
        calling("item_fetch", '{"url": 7}'),
        calling("item_read", '{"url": "\\ud83d", "part": "x"}'),
        completion(content=None, tool_calls=[None, {"function": 3}]),
        Reply({"error": {"message": "Failed to parse input at pos 3"}}, 500),
        calling("item_fetch", fetch["arguments"]),
        calling("item_record", '{"cells": {"price": 3}}'),
        calling("item_record", json.dumps({"cells": json.dumps(record["arguments"]["cells"])})),
    ]
    bodies = serve(model, lambda body: left.pop(0))
    outcome = run()
    assert outcome.status == 0 and len(events_of(outcome, "launch")) == 1
    replayed = [entry for message in bodies[-1]["messages"] for entry in message.get("tool_calls", [])]
    assert replayed and all(
        isinstance(json.loads(entry["function"]["arguments"]), dict) for entry in replayed
    )


def test_a_model_that_invents_for_ever_is_stopped_and_proves_nothing(cli, run, shop, model):
    chance = random.Random(1)

    def script(chat):
        price = chance.randrange(100, 10**6)
        return call("item_record", cells={"price": cell(money(price), shop.site.url("/Acme"), f"${price}")})

    model.script = script
    outcome = run("--searches", 0, "--fetches", 1)
    assert "page_not_fetched" in error_of(outcome)["message"] and len(model.chats) <= 3 * 16
    assert cli.json("status")["cells"]["open"] == 1 and cli("check").status == 0


@pytest.mark.parametrize("context", [2048, 4096])
@pytest.mark.parametrize(
    "filler", ["Our team enjoys long walks and short meetings.", "我们的团队喜欢散步和开会。"]
)
def test_every_request_fits_the_context_and_still_shows_the_answer(run, shop, model, context, filler):
    paragraphs = "".join(f"<p>{number} {filler * 4}</p>" for number in range(150))
    url = shop.site.page("/Acme", f"{paragraphs}<p>{shop.quote('Acme')}.</p>")

    def script(chat):
        yield call("item_fetch", url=url)
        for part in (1, 2, 1):
            yield call("item_read", url=url, part=part)
        assert shop.quote("Acme") in (yield call("item_read", url=url, question="Starter plan costs"))
        assert "Cheapest paid plan" in chat.system
        yield call("item_record", cells=shop.cells("Acme"))

    model.script = script
    assert run("--context", context).status == 0
    for body in [request.json for request in model.requests if request.body]:
        size = len(json.dumps([body["messages"], body["tools"]], ensure_ascii=False).encode())
        assert size / 3 + body["max_tokens"] <= context + 2


def test_a_server_that_refuses_a_long_request_gets_a_shorter_one(run, shop, model):
    left = moves(shop)

    def answer(body):
        if body["max_tokens"] > 1024:
            return Reply({"error": {"type": "exceed_context_size_error"}}, 400)
        return completion(content=json.dumps(left.pop(0)))

    serve(model, answer)
    assert run().status == 0


def test_a_server_that_is_down_is_named_before_any_ticket_goes_out(cli, shop, nowhere):
    outcome = cli("run", "--url", nowhere, "--json")
    assert error_of(outcome)["code"] == "no_server" and len(events_of(outcome)) == 1


def openai_error(status, code, message, param=None, **headers):
    return Reply({"error": {"message": message, "param": param, "code": code}}, status, headers)


def refuse_first(model, refusals):
    """Send these replies before the script's. Returns the bodies of all requests."""
    left, scripted, bodies = list(refusals), model.routes["/v1/chat/completions"], []

    def answer(request):
        bodies.append(request.json)
        return left.pop(0) if left else scripted(request)

    model.route("/v1/chat/completions", answer)
    return bodies


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0.01"}])
def test_a_rate_limit_is_waited_out_and_the_same_request_is_sent_again(
    run, shop, model, monkeypatch, headers
):
    monkeypatch.setattr(local_agent, "RATE_LIMIT_PAUSES", [0.01] * len(local_agent.RATE_LIMIT_PAUSES))
    message = "Request too large on tokens per min (TPM). Reduce the prompt or max_tokens."
    bodies = refuse_first(model, [openai_error(429, "rate_limit_exceeded", message, **headers)] * 6)
    model.script = shop.research
    outcome = run()
    assert outcome.status == 0 and len(events_of(outcome, "launch")) == 1
    assert bodies[:7] == [bodies[0]] * 7


@pytest.mark.parametrize(
    ("refusal", "cause", "tries"),
    [
        (openai_error(429, "insufficient_quota", "Check your plan and billing."), "billing", 1),
        (openai_error(429, "rate_limit_exceeded", "Daily limit.", **{"Retry-After": 7200}), "120 minutes", 1),
        (openai_error(429, "rate_limit_exceeded", "Slow down.", **{"Retry-After": 0}), "Slow down", 9),
    ],
)
def test_a_limit_that_waiting_does_not_lift_is_named(run, shop, model, refusal, cause, tries):
    bodies = serve(model, lambda body: refusal)
    outcome = run()
    assert cause in error_of(outcome)["message"]
    assert len(bodies) == tries * len(events_of(outcome, "launch"))


def test_a_reasoning_model_gets_neither_max_tokens_nor_a_temperature(run, shop, model):
    scripted, refused = model.routes["/v1/chat/completions"], []
    messages = {
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0.2 with this model. "
        "Only the default (1) value is supported.",
    }

    def answer(request):
        for name, message in messages.items():
            if name in request.json:
                refused.append(name)
                return openai_error(400, "unsupported_parameter", message, name)
        return scripted(request)

    model.route("/v1/chat/completions", answer)
    model.script = shop.research
    assert run().status == 0
    assert refused == ["max_tokens", "temperature"]
    assert model.chats[-1].body["max_completion_tokens"] > 0 and model.chats[-1].tools


@pytest.mark.parametrize("names", [{"models.example": PUBLIC}, {"models.example": "198.18.0.7"}, {}])
def test_a_remote_model_is_reached_through_the_proxy(cli, shop, model, monkeypatch, names):
    resolve(monkeypatch, names)
    monkeypatch.setenv("HTTP_PROXY", model.url(""))
    model.script = shop.research
    assert cli("run", "--host", "local", "--url", "http://models.example/v1").status == 0
    assert {request.headers["Host"] for request in model.requests} == {"models.example"}


def test_a_model_on_this_machine_is_reached_without_the_proxy(run, shop, model, new_site, monkeypatch):
    proxy = new_site(allowed=False)
    monkeypatch.setenv("HTTP_PROXY", proxy.url(""))
    model.script = shop.research
    assert (run().status, proxy.requests) == (0, [])
