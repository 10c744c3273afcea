"""Calls through the real SDKs to a loopback server: what is sent, what is paid, and what stops a run."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest
from loopback import Answer, Loopback, flaky

from marketsim.core.errors import InputError, RunStoppedError
from marketsim.llm.calls import NANOS, CallKey, Message, Usage
from marketsim.llm.failures import CallFailedError, Fault
from marketsim.llm.gateway import Gateway
from marketsim.llm.limiter import Limiter
from marketsim.llm.prices import tariff_of
from marketsim.llm.spending import SpendingCap
from marketsim.spec.model_tier import ModelTier

PROVIDERS = ("anthropic", "openai", "compatible")
PRICE = {"input": 1.0, "output": 100.0}  # with 100 tokens out, a call costs about a cent
SCHEMA = {"type": "object", "properties": {"a": {"type": "array", "maxItems": 2}}}
SECRET = "sk-secret-0123456789"
every_provider = pytest.mark.parametrize("provider", PROVIDERS)


@pytest.fixture
def server(server):
    server.reply = lambda call: f"echo {call.prompt}"
    return server


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal.sqlite"


def ask(journal, *tiers, count=1, max_cost=None, system="Be brief.", offline=False):
    """Ask each tier `count` questions at once."""
    tiers = [ModelTier(**tier) for tier in tiers]

    async def main():
        async with Gateway(journal, max_cost, offline=offline) as gateway:
            await gateway.prepare(tiers)
            return await asyncio.gather(
                *(
                    gateway.ask(CallKey(0, tier.model, turn), tier, system, [Message("user", f"q{turn}")], SCHEMA)
                    for tier in tiers
                    for turn in range(count)
                )
            )

    return asyncio.run(main())


def rows(journal, columns):
    with closing(sqlite3.connect(journal)) as db:
        return db.execute(f"SELECT {columns} FROM sends").fetchall()


def spent(journal):
    return sum(cost for (cost,) in rows(journal, "cost_nanos")) / NANOS


@every_provider
def test_cached_and_reasoning_tokens_are_counted_alike(server, journal, provider):
    server.reply = lambda call: Answer("hi", "complete", "snapshot-7", 900, 50, cached_tokens=600, reasoning_tokens=30)
    price = {"input": 2.0, "output": 10.0, "cached_input": 0.5}
    [reply] = ask(journal, server.tier(provider, price=price), max_cost=1)
    assert reply[:4] == ("hi", "complete", "snapshot-7", Usage(900, 50, 600, 0, 30))
    assert spent(journal) == (300 * 2 + 600 * 0.5 + 50 * 10) / 1e6
    [call] = server.calls
    assert (call.system, call.messages, call.max_tokens) == ("Be brief.", [("user", "q0")], 4096)
    assert ("maxItems" in call.schema["properties"]["a"]) == (provider != "anthropic")
    assert not {"temperature", "reasoning", "reasoning_effort", "tools"} & set(call.body)
    assert call.body.get("store") is (False if provider == "openai" else None)


@every_provider
@pytest.mark.parametrize("status", ["cut_short", "refused"])
def test_an_unfinished_reply_is_a_reply(server, journal, provider, status):
    server.reply = lambda call: Answer("par\ud83d", status)
    [reply] = ask(journal, server.tier(provider, effort="low", temperature=0.0, base_url=f"{server.url}/v1/"))
    assert (reply.text, reply.status) == ("par\ufffd", status)
    body = server.calls[0].body
    assert body["temperature"] == 0
    assert (body.get("reasoning_effort") or (body.get("reasoning") or body["output_config"])["effort"]) == "low"


def test_a_reply_is_paid_for_once_and_only_for_its_own_request(server, journal):
    first = ask(journal, server.tier(), count=3)
    assert ask(journal, server.tier(), count=3) == ask(journal, server.tier(), count=3, offline=True) == first
    with pytest.raises(RunStoppedError, match="turn 0 answers a different request"):
        ask(journal, server.tier(), count=5, system="Be kind.")
    with pytest.raises(RunStoppedError, match="no reply for market 0, test-compatible, turn 3"):
        ask(journal, server.tier(), count=5, offline=True)
    assert len(server.calls) == 3


def test_the_worst_case_is_on_disk_before_the_send(server, journal):
    seen = []
    server.fault = lambda call: seen.extend(rows(journal, "status, cost_nanos"))
    ask(journal, server.tier(price=PRICE, max_tokens=100), max_cost=1)
    [(status, reserved)] = seen
    assert status is None
    assert reserved > 0.01 * NANOS > spent(journal) * NANOS > 0


@every_provider
def test_only_failures_that_may_have_been_billed_stay_spent(server, journal, provider):
    faults = ["429", "500", "529", "dropped", "hung", "garbled", "hollow", "html", "502", None]
    server.fault = lambda call: faults[call.number]
    [reply] = ask(journal, server.tier(provider, price=PRICE, timeout=0.5), max_cost=5)
    assert reply.text == "echo q0"
    assert len(server.calls) == len(faults)
    assert rows(journal, "status, attempt") == [(None, 0)] * 6 + [("complete", 0)]


def choice(content, finish, **more):
    return {"choices": [{"message": {"content": content}, "finish_reason": finish}], **more}


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("compatible", choice('{"reas', "insufficient_system_resource")),
        ("compatible", choice("", "network_error")),
        ("compatible", choice(None, None)),
        ("anthropic", {"content": [], "stop_reason": None}),
    ],
)
def test_a_reply_that_the_server_gave_up_on_is_not_the_models(server, journal, provider, body):
    server.fault = lambda call: None if call.number else body
    assert ask(journal, server.tier(provider))[0].text == "echo q0"


def test_a_gateway_that_is_out_of_credit_but_answers_200_is_asked_once(server, journal):
    server.fault = lambda call: {"error": {"code": 402, "message": "Insufficient credits"}}
    with pytest.raises(RunStoppedError, match="out of credit"):
        ask(journal, server.tier(), count=3)
    assert len(server.calls) == 1


def test_openai_is_told_where_the_prefix_ends_unless_the_model_refuses(server, journal, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    refusal = (400, "prompt_cache_breakpoint is not supported on this model", {})
    server.fault = lambda call: refusal if call.model == "old" and "prompt_cache" in str(call.body) else None
    for model in ("new", "old"):
        ask(journal, {"provider": "openai", "model": model, "price": PRICE}, count=2, max_cost=5)
    first, second = (call.body for call in server.calls[:2])
    assert first["input"][0]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert first["prompt_cache_options"] == {"mode": "explicit"}
    assert first["prompt_cache_key"] == second["prompt_cache_key"]
    assert [bool(call.fault) for call in server.calls[2:]] == [True, False, False]
    assert rows(journal, "reply_format") == [("json_schema",)] * 4


@pytest.mark.parametrize("words", ["Invalid schema: anyOf is not permitted", "The compiled grammar is too large"])
def test_a_refused_schema_is_recognised_however_it_is_worded(server, journal, words):
    server.fault = lambda call: (400, words, {}) if call.schema else None
    assert ask(journal, server.tier("anthropic"))[0].text == "echo q0"


def test_a_placeholder_key_that_is_a_word_stays_in_replies(server, journal, monkeypatch):
    monkeypatch.setenv("MY_KEY", "anything")
    server.reply = lambda call: "Is there anything else?"
    assert ask(journal, server.tier(api_key_env="MY_KEY"))[0].text == "Is there anything else?"


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 9}])
def test_a_reply_without_a_whole_count_costs_its_worst_case(server, journal, usage):
    server.fault = lambda call: choice("hi", "stop", usage=usage)
    [reply] = ask(journal, server.tier(price=PRICE, max_tokens=100), max_cost=1)
    assert reply.usage is None
    assert spent(journal) > 0.01


def test_calls_wait_for_reservations_rather_than_stop(server, journal):
    server.latency = 0.02
    assert len(ask(journal, server.tier(price=PRICE, max_tokens=100), count=20, max_cost=0.04)) == 20
    assert 2 <= server.most_in_flight <= 3


def test_the_cap_covers_the_journals_lifetime_and_lost_calls(server, journal):
    server.reply = lambda call: Answer("hi", output_tokens=100)
    server.fault = flaky(0.3, ["dropped"])
    tier = server.tier(price=PRICE, max_tokens=100)
    for cap in (0.1, 0.1, 0.2):
        with pytest.raises(RunStoppedError, match="Raise --max-cost"):
            ask(journal, tier, count=40, max_cost=cap)
        assert cap - 0.012 < spent(journal) <= cap
        assert len(server.calls) * 0.01 <= cap


def test_nothing_is_granted_after_the_refusal_that_states_what_was_spent():
    async def main():
        spending = SpendingCap(cap=10, spent=5)
        return await asyncio.gather(spending.reserve(6), spending.reserve(1), return_exceptions=True)

    assert [type(end) for end in asyncio.run(main())] == [RunStoppedError] * 2


def test_a_server_that_ignores_the_token_cap_is_reserved_for_at_what_it_charged(server, journal):
    server.reply = lambda call: Answer("hi", output_tokens=1000)
    with pytest.raises(RunStoppedError, match="cap is reached"):
        ask(journal, server.tier(price=PRICE, max_tokens=10), count=20, max_cost=0.35)
    assert len(server.calls) == 3


def test_the_limit_backs_off_to_what_the_server_allows(server, journal):
    server.latency = 0.05
    server.fault = lambda call: "429" if server.in_flight > 4 else None
    assert len(ask(journal, server.tier(concurrency=32), count=150)) == 150
    assert server.most_in_flight <= 32
    assert any(call.fault for call in server.calls)
    assert sum(call.fault is not None for call in server.calls[-60:]) < 15


def test_the_limit_halves_once_for_calls_that_were_in_flight_together_and_grows_back():
    limiter, sent_at = Limiter(8), time.monotonic()
    for _ in range(3):
        limiter.failed(CallFailedError(Fault.BUSY, "Slow down"), sent_at)
    assert limiter.limit == 4
    for replies, limit in ((4, 5), (100, 8)):
        for _ in range(replies):
            limiter.succeeded()
        assert limiter.limit == limit


def test_retry_after_is_obeyed_unless_it_is_too_long(server, journal):
    arrivals = []
    waits = [(429, "Slow down", {"retry-after-ms": "200"}), (429, "Come back tomorrow", {"retry-after": "86400"})]
    server.fault = lambda call: arrivals.append(time.monotonic()) or waits[call.number]
    with pytest.raises(RunStoppedError, match="pause of 86,400 s"):
        ask(journal, server.tier())
    assert arrivals[1] - arrivals[0] >= 0.2


@pytest.mark.parametrize(("provider", "fault"), [("openai", "quota"), ("anthropic", "credit")])
def test_an_empty_account_stops_the_run_and_replies_in_flight_are_kept(server, journal, provider, fault):
    server.latency = 0.1
    server.fault = lambda call: fault if call.number == 4 else None
    with pytest.raises(RunStoppedError, match="out of credit or quota"):
        ask(journal, server.tier(provider, concurrency=4), count=20)
    assert len(server.calls) == 5
    assert rows(journal, "status") == [("complete",)] * 4


def test_an_outage_stops_the_run_after_few_lost_calls(server, journal):
    server.fault = lambda call: "dropped" if call.number else None
    with pytest.raises(RunStoppedError, match="times in a row"):
        ask(journal, server.tier(retry_for=0.2, concurrency=8), count=100)
    assert len(server.calls) < 45


def test_a_server_that_is_not_running_is_reported_at_once_and_costs_nothing(journal):
    with Loopback() as gone:
        tier = gone.tier(price=PRICE)
    with pytest.raises(RunStoppedError, match=r"3 times in a row.*cannot connect to 127\.0\.0\.1"):
        ask(journal, tier, count=5, max_cost=1)
    assert spent(journal) == 0


@every_provider
def test_an_unknown_model_is_found_before_anything_is_spent(server, journal, provider):
    server.models = ["big-2", "small-2"]
    with pytest.raises(InputError, match=r"no model 'smal-2'.*Did you mean 'small-2'"):
        ask(journal, server.tier(model="big-2"), server.tier(provider, model="smal-2"), count=9)
    assert not server.answered


def test_where_models_are_not_listed_a_wrong_tier_costs_the_others_one_call(server, journal):
    server.fault = lambda call: "model" if call.model == "wrong" else None
    good, wrong = ModelTier(**server.tier()), ModelTier(**server.tier(model="wrong"))

    async def only_the_good_tier_is_asked_yet():
        async with Gateway(journal) as gateway:
            await gateway.prepare([good, wrong])
            await asyncio.gather(*(gateway.ask(CallKey(turn=n), good, "", [Message("user", "q")]) for n in range(9)))

    with pytest.raises(InputError, match="no model 'wrong'"):
        asyncio.run(only_the_good_tier_is_asked_yet())
    assert len(server.answered) == 1


def test_a_server_that_refuses_a_schema_is_asked_for_less(server, journal):
    def fussy(call):
        if "max_tokens" in call.body:
            return 400, "Use 'max_completion_tokens' instead", {}
        return (400, "This response_format type is unavailable", {}) if "response_format" in call.body else None

    server.fault = fussy
    with pytest.raises(InputError, match="response_format type is unavailable"):
        ask(journal, server.tier(reply_format="json_schema"))
    ask(journal, server.tier(), count=3)
    assert rows(journal, "reply_format") == [("text",)] * 3


@every_provider
def test_nothing_of_the_vendors_goes_to_a_tiers_own_address(server, journal, provider, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", SECRET)
        monkeypatch.setenv(f"ANTHROPIC_{name}", SECRET)
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", f"Authorization: Bearer {SECRET}\nX-Proxy-Key: {SECRET}")
    ask(journal, server.tier(provider))
    assert SECRET not in str(server.calls[0].headers)
    ask(journal, server.tier(provider, model="named", api_key_env="OPENAI_API_KEY"))
    assert server.calls[1].key == SECRET


@every_provider
def test_a_key_is_neither_redirected_nor_repeated(server, journal, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{SECRET}\n")
    tier = server.tier(provider, api_key_env="MY_KEY")
    with Loopback() as elsewhere:
        for fault in ("key", (307, "Moved", {"location": f"{elsewhere.url}/v1/messages"})):
            server.fault = lambda call, fault=fault: fault
            with pytest.raises(InputError) as error:
                ask(journal, tier)
            assert SECRET not in str(error.value)
    assert not elsewhere.calls
    server.fault, server.reply = None, lambda call: f"Your key is {call.key}"
    assert ask(journal, tier)[0].text == "Your key is [key]"
    assert SECRET.encode() not in journal.read_bytes()


@pytest.mark.parametrize(
    ("tier", "max_cost", "message"),
    [
        ({"model": "claude-opus-5-5", "api_key_env": "NOT_SET"}, 1, "Set the environment variable NOT_SET"),
        ({"model": "claude-opus-5-5"}, None, "give --max-cost"),
        ({"model": "claude-opus-5-5"}, float("nan"), "--max-cost must be a number"),
        ({"model": "claude-opsu-5-5"}, 1, "No price is known.*claude-opus-5-5"),
    ],
)
def test_a_paid_tier_needs_a_key_a_price_and_a_cap(server, journal, tier, max_cost, message, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    with pytest.raises(InputError, match=message):
        ask(journal, {"provider": "anthropic", **tier}, max_cost=max_cost)
    assert not server.calls


def test_no_use_of_the_cache_costs_more_than_the_worst_case():
    tariff = tariff_of(ModelTier(provider="anthropic", model="claude-opus-5-5"))
    costs = [tariff.cost(Usage(5000, 100, *cache)) for cache in ((5000, 0), (0, 0), (0, 5000))]
    assert 0 < costs[0] < costs[1] < costs[2] <= tariff.worst_case(5000, 100)


def test_two_writers_cannot_share_a_journal(server, journal):
    async def main():
        async with Gateway(journal):
            with pytest.raises(InputError, match="Another process is writing"):
                Gateway(journal)

    asyncio.run(main())
    assert ask(journal, server.tier())


def test_an_interruption_keeps_the_replies_in_flight(server, journal):
    server.latency = 0.2
    tier = ModelTier(**server.tier())

    async def work():
        async with Gateway(journal) as gateway:
            await gateway.ask(CallKey(), tier, "", [Message("user", "q")])

    async def main():
        task = asyncio.create_task(work())
        while not server.calls:
            await asyncio.sleep(0.005)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert rows(journal, "reply") == [("echo q",)]


def test_nothing_is_sent_once_the_journal_cannot_be_written(server, journal):
    async def main():
        async with Gateway(journal) as gateway:
            gateway.journal.query("PRAGMA query_only = ON")
            await gateway.ask(CallKey(), ModelTier(**server.tier()), "", [Message("user", "q")])

    with pytest.raises(RunStoppedError, match="Cannot use the journal"):
        asyncio.run(main())
    assert not server.calls
