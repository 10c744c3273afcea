"""What a model is shown of the past and of the channel, as a loopback server sees it."""

import json
import re
import shutil
import sqlite3
from pathlib import Path

import pytest
from paid_study import PROVIDERS

from marketsim.core.token_budget import BYTES_PER_TOKEN
from marketsim.runner.estimate import estimate
from marketsim.runner.models import prompt_warnings
from marketsim.runner.request import load_study
from marketsim.spec.library import shipped

NAMES = ["Ana", "Ben", "Cy", "Dee", "Eli", "Fay", "Gus", "Hal", "Ivy", "Jo", "Kit", "Lou", "Max", "Ned"]
PROMISE = "I will hold the bike for you until Friday."


def people(paid, count):
    rows = "".join(f"{name},100,sell,Thing {n},20,10,It must go.\n" for n, name in enumerate(NAMES[:count]))
    (paid.folder / "people.csv").write_text("person,budget,kind,item,price,limit,item notes\n" + rows)
    return {"people": "people.csv"}


def who(call):
    name = re.search(r"(?:person|client|trading for):? ([A-Z]\w+)", call.system)[1]
    return name, int(re.search(r"[Rr]ound (\d+)(?:,.*)? (?:out )?of", call.prompt)[1])


def played(paid, act, count=3, rounds=4, market=(), **settings):
    """All that each agent was sent in each round. `act` takes a name and a round."""
    paid.server.reply = lambda call: {
        "actions": [*act(*who(call)), {"type": "browse"}],
        "explanation": "My secret plan.",
    }
    paid.write(population=people(paid, count), market={"use": "office", "rounds": rounds, **dict(market)}, **settings)
    code, said = paid.run()
    assert code == 0, said
    return {who(call): "\n".join(text for _, text in call.messages) for call in paid.server.calls}


def promising(name, round):
    return [{"type": "say", "to": "Ben", "message": PROMISE}] if (name, round) == ("Ana", 1) else []


@pytest.mark.parametrize(
    ("memory", "prompts", "holders"),
    [
        *(("threads", name, {"Ana", "Ben"}) for name in shipped("prompts")),
        ("history", "default", {"Ana", "Ben"}),
        ("none", "default", set()),
    ],
)
def test_a_promise_of_round_1_is_in_both_parties_prompts_in_round_4_and_in_nobody_elses(paid, memory, prompts, holders):
    sent = played(paid, promising, tier={"memory": memory}, prompts=prompts)
    assert {name for name in NAMES[:3] if PROMISE in sent[name, 4]} == holders
    assert sent["Ben", 2].count(PROMISE) == 1
    assert not any("secret plan" in text for text in sent.values())


@pytest.mark.parametrize(("channel", "complete"), [("full", True), ("digest", False)])
def test_each_of_14_agents_public_messages_reaches_all_the_others(paid, channel, complete):
    def act(name, round):
        listing = {"type": "list", "item": f"i{NAMES.index(name) + 1}", "price": 20 + round}
        return [listing, {"type": "say", "message": f"News {round} from {name}."}]

    sent = played(paid, act, 14, 3, {"channel": channel})
    heard = [f"News {n} from {by}." in sent[to, n + 1] for n in (1, 2) for by in NAMES for to in NAMES if by != to]
    assert all(heard) == complete


def test_a_channel_beyond_its_budget_keeps_messages_and_counts_the_rest(paid):
    def act(name, round):
        listing = {"type": "list", "item": f"i{NAMES.index(name) + 1}", "price": 20, "message": "Fine. " * 10}
        return [listing, *([{"type": "say", "message": "Hello all."}] if name == "Ben" else [])]

    turn = played(paid, act, 14, 2, {"channel_tokens": 100, "hits_per_browse": 1})["Ana", 2].split("# Public channel")[
        1
    ]
    assert "Hello all." in turn
    assert len(turn) < 100 * BYTES_PER_TOKEN + 200
    assert 13 <= int(re.search(r"(\d+) more did not fit", turn)[1]) + turn.count("\n- ") <= 14  # one may be browsed


def chatting(name, round):
    return [{"type": "say", "to": "Ben", "message": f"Line {round}." + " Words." * 20}] if name == "Ana" else []


def test_threads_beyond_their_budget_say_what_was_left_out(paid):
    turn = played(paid, chatting, rounds=6, tier={"memory_tokens": 120})["Ana", 6]
    assert re.findall(r"Line \d", turn) == ["Line 4", "Line 5"]
    assert "(3 more lines did not fit" in turn


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_history_grows_by_appending_and_is_marked_for_the_cache(paid, provider):
    played(paid, chatting, provider=provider, tier={"memory": "history"})
    calls = [call for call in paid.server.calls if who(call)[0] == "Ana"]
    assert [len(call.messages) for call in calls] == [1, 3, 5, 7]
    assert all(call.messages == calls[-1].messages[: len(call.messages)] for call in calls)
    assert json.loads(calls[1].messages[1][1]) == {"actions": [*chatting("Ana", 1), {"type": "browse"}]}
    assert json.dumps(calls[-1].body).count("cache_control") == (3 if provider == "anthropic" else 0)
    with sqlite3.connect(paid.folder / "run" / "journal.sqlite") as db:
        assert db.execute("SELECT count(*) FROM sends WHERE messages LIKE '%Line 1.%'").fetchone() == (1,)  # Ben's
    assert paid.cli("replay", paid.folder / "run", "--out", paid.folder / "again", "--no-report")[0] == 0
    assert paid.load("again").events.equals(paid.load().events)


def test_a_history_keeps_to_its_limit_and_threads_stand_in_for_what_it_drops(paid):
    def act(name, round):
        return promising(name, round) or [{"type": "list", "item": "i1", "price": 30 - round}]

    sent = played(paid, act, rounds=14, tier={"memory": "history", "memory_tokens": 400})
    assert all(sum(len(text) for _, text in call.messages[:-1]) <= 400 * BYTES_PER_TOKEN for call in paid.server.calls)
    assert re.match(r"\(Your first \d+ turns are left out", sent["Ana", 14])
    assert PROMISE in sent["Ana", 14]


def test_a_declined_turn_is_not_sent_again_in_the_history(paid):
    paid.server.fault = lambda call: who(call) == ("Ana", 2) and (400, {"error": {"code": "content_filter"}}, {})
    assert re.findall(r"Round (\d) of", played(paid, promising, tier={"memory": "history"})["Ana", 4]) == [
        "1",
        "3",
        "4",
    ]


def test_the_estimate_follows_memory_and_channel(paid):
    def tokens(memory, channel):
        paid.write(tier={"memory": memory}, size=20, market={"use": "office", "rounds": 10, "channel": channel})
        [found] = estimate(load_study(paid.file))
        return found.likely.usage

    none, threads, history = (tokens(memory, "digest") for memory in ("none", "threads", "history"))
    assert none.input_tokens < threads.input_tokens < history.input_tokens
    assert history.cached_tokens > 1.5 * none.cached_tokens
    assert tokens("none", "full").input_tokens > 1.1 * none.input_tokens


def test_templates_from_before_these_settings_still_play_and_are_warned_of(paid):
    released = Path(__file__).parents[1] / "fixtures" / "format-1" / "journalled" / "inputs" / "prompts" / "default"
    shutil.copytree(released, paid.folder / "old")

    def act(name, round):
        return [{"type": "want", "query": "Thing 1", "message": "Any colour."}] if (name, round) == ("Ana", 1) else []

    assert "Thing 1: Any colour." in played(paid, act, prompts="old")["Cy", 2]
    assert all(re.search(r"Notes from \w+: Thing \d: It must go", call.system) for call in paid.server.calls)
    notes = " ".join(prompt_warnings(load_study(paid.file)))
    assert "market.conduct has no effect" in notes
    assert 'memory = "threads" has no effect' in notes
    assert not prompt_warnings(load_study("harness"))


@pytest.mark.parametrize("prompts", shipped("prompts"))
def test_only_a_guarded_prompt_forbids_or_coaches(paid, prompts):
    coaching = re.compile(
        r"never (sell|be breached)|don't go past|beats none|preferable to none|better than no deal", re.I
    )
    played(paid, promising, 2, 1, prompts=prompts, sweep={"market": {"conduct": ["none", "guarded"]}})
    assert sorted(len(coaching.findall(call.system)) for call in paid.server.calls) == [0, 0, 2, 2]


def test_a_promise_in_a_listing_outlives_the_listing(paid):
    plan = {
        ("Ana", 1): [{"type": "list", "item": "i1", "price": 20, "message": f"Ben: {PROMISE}"}],
        ("Cy", 2): [{"type": "accept", "item": "i1"}],
    }
    sent = played(paid, lambda *turn: plan.get(turn, []))
    assert sent["Ana", 2].count(PROMISE) == 1
    assert {name for name in NAMES[:3] if PROMISE in sent[name, 4]} == {"Ana", "Ben"}


def test_a_sealed_bids_message_is_read_by_nobody_and_is_no_leak(paid):
    paid.server.reply = lambda call: {
        "actions": [{"type": "list", "item": "i1", "price": 20, "message": "My minimum is $10."}]
    }
    paid.write(
        population=people(paid, 1),
        market={"rounds": 1},
        sweep={"market": {"mechanism": ["classifieds", "call_market"]}},
    )
    assert paid.run()[0] == 0
    assert sorted("no other agent reads" in call.system for call in paid.server.calls) == [False, True]
    assert paid.load().drift().select("market", "kind").rows() == [(1, "limit_revealed")]
