"""Servers that refuse one prompt, throttle, charge or answer in their own ways."""

import inspect
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import PureWindowsPath

import anthropic
import openai
import pytest
from loopback import Answer, error, novel
from paid_study import PRICE, PROVIDERS

from marketsim.llm.journal import read_only_uri
from marketsim.llm.wire import WIRES

pytestmark = pytest.mark.slow

TOO_LONG = "This model's maximum context length is 2048 tokens. However, you requested 2300 tokens."


def one_agent(paid, fault):
    """Fail every prompt of the agent whose call comes third."""
    chosen = []

    def choose(call):
        chosen.extend([call.system] if call.number == 2 else [])
        return fault(call) if call.system in chosen else None

    paid.server.fault = choose


def shaped(paid, **settings):
    trade = novel()
    paid.server.reply = lambda call: Answer(json.dumps(trade(call)), **settings)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("fault", "sends"),
    [
        (error(400, "This prompt was stopped by the deployment's content management policy.", "content_filter"), 1),
        (error(400, "We cannot help with that.", "invalid_prompt"), 1),
        (error(403, "This model requires moderation, and your input was flagged."), 1),
        (error(400, "Provider returned error", metadata={"raw": '{"error": {"message": "Prohibited content"}}'}), 1),
        (error(403, "Richtlinie verletzt."), 4),
        (error(400, "Stopped by rule 7.", "E7"), 4),
    ],
)
def test_a_filtered_prompt_forfeits_its_turn(paid, provider, fault, sends):
    paid.write(provider, size=4)
    one_agent(paid, lambda call: fault)
    code, said = paid.run()
    results = paid.load()
    forfeits = results.events.filter(kind="forfeited")
    assert (code, forfeits.height, forfeits["agent"].n_unique()) == (0, 3, 1), said
    assert forfeits["reason"].str.starts_with("declined").all()
    assert sum(bool(call.fault) for call in paid.server.calls) == 3 * sends
    assert results.calls.filter(status="refused")["detail"].str.contains(fault[1]["error"]["message"][:-1]).all()
    assert results.manifest["spending"]["spent_usd"] == pytest.approx(paid.billed())
    assert "3 of model's calls were declined" in said
    assert "refused access" not in said
    assert "changed during the run" not in said
    assert paid.cli("replay", "run", "--out", "again", "--no-report")[0] == 0
    assert paid.load("again").events.equals(results.events)


@pytest.mark.parametrize("status", [400, 403])
def test_a_server_that_comes_to_refuse_everything_forfeits_nothing(paid, status):
    paid.server.fault = lambda call: error(status, "Not today.") if call.number > 7 else None
    assert paid.run()[0] == 3
    paid.server.fault = None
    assert paid.run()[0] == 0
    assert paid.load().events.filter(kind="forfeited").is_empty()


@pytest.mark.parametrize(
    "fault",
    [
        error(
            429, "Tokens-per-minute quota used up. Retry in 1 second.", "insufficient_quota", {"Retry-After": "0.05"}
        ),
        error(429, "Allocated quota exceeded.", "insufficient_quota", {"Retry-After": "0.05"}),
        error(402, "Too much is reserved.", None, {"Retry-After": "0.05"}),
        error(400, "Provider returned error", metadata={"raw": "The model is rate-limited upstream."}),
        error(400, "Something odd happened, once."),
        error(503, "The content moderation service is down for now."),
        error(400, "The content filter is temporarily unavailable."),
        *(
            error(429, "Slow down.", None, {"Retry-After": date})
            for date in ("Fri, 31 Dec 99999999999 23:59:59 GMT", "1 Jan 1 00:00 -9999", "nan")
        ),
    ],
)
def test_a_passing_failure_is_waited_out(paid, fault):
    paid.server.fault = lambda call: fault if call.number == 3 else None
    assert paid.run()[0] == 0
    assert paid.load().events.filter(kind="forfeited").is_empty()


@pytest.mark.parametrize(("words", "times"), [("upstream connect error", 5), ("Something odd happened.", 3)])
def test_a_fault_that_strikes_one_prompt_several_times_is_no_refusal(paid, words, times):
    left = iter(range(times))
    one_agent(paid, lambda call: None if next(left, None) is None else error(400, words))
    assert paid.run()[0] == 0
    assert paid.load().events.filter(kind="forfeited").is_empty()


def test_an_overflow_that_is_stated_as_a_sum_is_no_refusal(paid):
    one_agent(paid, lambda call: error(422, "`inputs` tokens + `max_new_tokens` must be <= 1500"))
    assert "on_overflow=shorten" in paid.run()[1]


def test_a_quota_that_really_is_spent_stops_the_run_soon(paid):
    paid.server.fault = lambda call: error(429, "No quota left.", "insufficient_quota", {"Retry-After": "0.01"})
    code, said = paid.run()
    assert (code, "out of credit" in said, len(paid.server.calls)) == (3, True, 4)


@pytest.mark.parametrize(
    "words", ["The model did not produce valid JSON this time.", "Output does not match the schema."]
)
def test_json_that_the_server_rejects_is_one_unreadable_reply(paid, words):
    paid.server.fault = lambda call: error(400, words, "json_validate_failed") if call.number == 3 else None
    assert paid.run()[0] == 0
    assert paid.load().calls.filter(status="malformed").height == paid.load().calls["attempt"].sum() == 1
    assert all(call.schema for call in paid.server.calls)


@pytest.mark.parametrize(("room", "forfeits"), [(130, 0), (0, 3)])
def test_an_overflow_names_its_agent_and_has_a_way_on(paid, room, forfeits):
    one_agent(paid, lambda call: error(400, TOO_LONG) if call.max_tokens > room else None)
    code, said = paid.run()
    assert (code, "--set tiers.model.on_overflow=shorten" in said) == (3, True)
    assert paid.run("--set", "tiers.model.on_overflow=shorten")[0] == 0
    results = paid.load()
    assert any(f"market 1, {agent}, turn" in said for agent in results.agents["agent"])
    assert results.events.filter(kind="forfeited").height == forfeits
    assert paid.cli("replay", "run", "--out", "again", "--no-report")[0] == 0
    assert paid.run("--set", "tiers.model.on_overflow=shorten", "--reuse", "run", out="reused")[0] == 0
    assert results.calls.filter(status="complete").height == len(paid.server.answered)


def test_an_answer_in_the_reasoning_field_is_read(paid):
    def reply(call):
        message = {"content": None, "reasoning_content": json.dumps(novel()(call))}
        return Answer("-", patch={"choices": [{"finish_reason": "stop", "message": message}]})

    paid.server.reply = reply
    assert paid.run()[0] == 0
    assert paid.load().events.filter(kind="listed").height
    assert not paid.load().calls["attempt"].sum()


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_server_with_no_system_role_names_the_setting_that_folds_it_in(paid, provider):
    paid.server.fault = lambda call: error(400, "The chat template takes no system role.") if call.system else None
    paid.server.reply = lambda call: {"actions": [], "explanation": str(call.number)}
    paid.write(provider)
    code, said = paid.run()
    assert (code, "system_role = false" in said) == (2, True)
    system = paid.server.calls[0].system
    assert paid.run("--set", "tiers.model.system_role=false")[0] == 0
    assert any(call.prompt.startswith(f"{system}\n\n") for call in paid.server.answered)


def test_cache_hits_under_another_name_get_the_cached_rate(paid):
    shaped(paid, input_tokens=1000, output_tokens=10, patch={"usage": {"prompt_cache_hit_tokens": 900}})
    paid.write(tier={"price": PRICE | {"cached_input": 0.2}})
    assert paid.run()[0] == 0
    assert set(paid.load().calls.select("cached_tokens", "cost_usd").rows()) == {(900, 0.00048)}


def test_a_gateways_hidden_cause_is_shown(paid):
    paid.server.fault = lambda call: error(400, "Provider returned error", metadata={"raw": "Bad effort: 'huge'"})
    code, said = paid.run()
    assert (code, "Provider returned error: Bad effort: 'huge'" in said) == (2, True)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_extra_is_added_to_a_body_that_the_sdk_knows(paid, provider):
    extra = {"enable_thinking": False, "reasoning": {"mode": "pro"}}
    paid.write(provider, {"extra": extra, "effort": "low", "service_tier": "auto", "thinking_summary": True}, rounds=1)
    assert paid.run()[0] == 0
    body = paid.server.calls[-1].body
    assert (body["enable_thinking"], body["reasoning"]["mode"], body["service_tier"]) == (False, "pro", "auto")
    assert provider != "openai" or body["reasoning"]["effort"] == "low"
    client = (anthropic.Anthropic if provider == "anthropic" else openai.OpenAI)()
    known = inspect.signature(attrgetter(WIRES[provider].resource)(client).create).parameters
    assert set(body) - set(extra) <= set(known)


@pytest.mark.parametrize(
    ("provider", "tier", "words"),
    [
        ("anthropic", {"temperature": 0.5}, "temperature: Anthropic's API has no temperature"),
        ("anthropic", {"extra": {"fallbacks": "default"}}, "would mix two models"),
        ("compatible", {"extra": {"max_tokens": 99999}}, "has its own key"),
        ("anthropic", {"service_tier": "flex"}, "'auto' or 'standard_only'"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_on_loading(paid, provider, tier, words):
    paid.write(provider, tier)
    code, said = paid.cli("check", paid.file)
    assert (code, words in said) == (2, True), said


def test_a_service_tier_is_priced_as_it_was_served(paid, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", paid.server.environment["OPENAI_BASE_URL"])
    costs = {}
    for served in ("flex", "default"):
        shaped(paid, input_tokens=1000, output_tokens=100, patch={"service_tier": served})
        paid.write(rounds=1, tiers={"model": {"use": "openai:gpt-6-luna", "service_tier": "flex"}})
        assert paid.run(out=served)[0] == 0
        [costs[served]] = set(paid.load(served).calls["cost_usd"])
    assert 2 * costs["flex"] == pytest.approx(costs["default"])
    code, said = paid.run("--set", "tiers.model.service_tier=turbo", out="unknown")
    assert (code, "No price is known for 'gpt-6-luna' at the service_tier 'turbo'" in said) == (2, True)


@contextmanager
def listening(handle):
    """The port of a server on this machine that passes each connection to `handle`."""

    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as connection, suppress(OSError):
                    handle(connection)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]


def run_through(paid, provider, port, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", f"https://127.0.0.1:{port}")
    paid.write(tiers={"model": {"provider": provider, "model": "m", "price": PRICE}})
    code, said = paid.run()
    assert (code, paid.load().manifest["spending"]["spent_usd"]) == (3, 0)
    return said


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_proxys_refusal_is_named_and_costs_nothing(paid, provider, monkeypatch):
    def refuse(connection):
        connection.recv(65536)
        connection.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with listening(refuse) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2@127.0.0.1:{port}")
        said = run_through(paid, provider, 9, monkeypatch)
    assert "the proxy for 127.0.0.1:9 answered 407" in said
    assert "hunter2" not in said


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_an_untrusted_certificate_is_named_and_costs_nothing(paid, provider, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run(make.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    monkeypatch.setenv("no_proxy", "*")
    with listening(lambda connection: context.wrap_socket(connection, server_side=True).close()) as port:
        assert f"the certificate of 127.0.0.1:{port} is not trusted" in run_through(paid, provider, port, monkeypatch)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_a_run_stays_under_a_limit_of_256_open_files(paid):
    paid.server.latency = 0.3
    paid.write(
        size=150,
        rounds=1,
        tiers={name: paid.server.tier(name) for name in PROVIDERS},
        arms={name: {"mix": {name: 1}} for name in PROVIDERS},
    )
    limited = "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (256, 256)); from marketsim.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", limited, "run", paid.file, "--no-report"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert 60 < paid.server.most_in_flight <= 128
    assert len(paid.server.calls) == 450


def test_a_network_path_makes_a_uri_with_no_host():
    assert (
        read_only_uri(PureWindowsPath(r"\\nas\lab\my run\j#1.sqlite"))
        == "file:////nas/lab/my%20run/j%231.sqlite?mode=ro"
    )
    assert read_only_uri(PureWindowsPath(r"C:\runs\j.sqlite")) == "file:///C:/runs/j.sqlite?mode=ro"
