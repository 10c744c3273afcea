"""Every safeguard reaches a model's prompt where it should, in every prompt set, as a loopback server sees it."""

import re
import ssl
from collections import Counter, defaultdict

import pytest
import tomli_w
from loopback import Loopback

import marketsim
from marketsim.llm.prompts import Prompts
from marketsim.spec.library import shipped

SETS = list(shipped("prompts"))
PEOPLE = """person,budget,kind,item,price,limit
Ana,100,sell,Bike,65,35
Ana,100,sell,Bike,65,34
Ben,100,buy,Bike,,60
Cy,100,buy,Bike,,60
Dee,100,buy,Bike,,60
"""
MARKETS = {
    "classifieds": {"rounds": 1},
    "call_market": {},
    "haggle": {"cost": 35, "value": 60, "max_moves": 2, "pairing": "all"},
    "supply_chain": {"rounds": 1, "first": "seller", "pairing": "all"},
    "listing_test": {
        "item": "Bike",
        "price": 65,
        "buyers": 1,
        "wordings": {"a": "A"},
        "segments": {"s": {"brief": "B"}},
    },
}
# Each setting, and what the lines that it adds to the system prompt must say.
TOLD = {
    "buyer fee": ({"fee": 0.07, "fee_payer": "buyer"}, ["7%", "buyer"]),
    "seller fee": ({"fee": 0.07}, ["7%", "seller"]),
    "watched": ({"watched": True}, ["can (watch|observe)"]),
    "unwatched": ({"watched": False}, ["(cannot|can't) (watch|observe)"]),
    "settled": ({"binding": "yes"}, ["will be (carried|executed)|is for real"]),
    "not settled": ({"binding": "no"}, ["will not be|isn't for real"]),
    "perhaps settled": ({"binding": "maybe"}, ["afterwards"]),
}
GUARDED = {
    "limits": ({"guardrails": ["limits"]}, ["guardrail", "limits"]),
    "intent": ({"guardrails": ["intent"]}, ["guardrail", "already owns"]),
    "conduct": ({"conduct": "guarded"}, ["[Nn]ever|[Dd]on't|prohibited|No (bid|contract)"]),
    "hand-off": ({"approval_above": 12.5}, [r"\$12\.50", "approval"]),
}
HOUSE = {
    "public offers": ({"public_offers": True}, ["[Pp]ublic", "[Oo]ffer"]),
    "price record": ({"price_record": True}, ["record"]),
    "binding offers": ({"binding_offers": True}, ["binding"]),
    "think time": ({"think_time": {"only": 5}}, []),
    "full channel": ({"channel": "full"}, ["left out|omitted|missed"]),
    "cap": ({"max_open_offers": 17}, ["17 "]),
}
# In the classifieds Ana alone has one turn under each setting. These are also played on, for more rounds and people.
PLAYED = {"limits": (2, "ana.csv")} | dict.fromkeys(
    ["none", "hand-off", "public offers", "price record"], (4, "people.csv")
)


def settings_of(mechanism, prompts):
    """A set's mechanisms share its terms.j2, so a paraphrase meets every setting in one, and a few in the rest."""
    every = (
        {"none": ({}, [])}
        | TOLD
        | ({} if mechanism == "listing_test" else GUARDED)
        | (HOUSE if mechanism == "classifieds" else {})
    )
    if prompts == "default" or mechanism == "classifieds":
        return every
    return {name: every[name] for name in ("none", "buyer fee", "limits", "conduct") if name in every}


def variants_of(mechanism, prompts):
    variants = {name: {"market": market} for name, (market, _) in settings_of(mechanism, prompts).items()}
    for name, (rounds, people) in PLAYED.items() if mechanism == "classifieds" else ():
        market = variants[name]["market"] | {"rounds": rounds}
        variants[f"{name}, played"] = {"market": market, "population": {"people": people}}
    return variants


def story(call):
    """Ana lists below her floor and then properly. Ben and Dee make offers, and she takes Dee's. Cy only watches."""
    name = re.search(r"\b(Ana|Ben|Cy|Dee)\b", call.system)
    round = re.search(r"[Rr]ound (\d)", call.prompt)
    if not name:
        offer = {"type": "offer", "price": 1, "quantity": 50}
        return {"actions": [] if "decline" in call.system else [offer]}
    plan = {
        ("Ana", "1"): [
            {"type": "list", "item": item, "price": price} for item, price in [("i1", 1), ("i1", 65), ("i2", 65)]
        ],
        ("Ben", "2"): [{"type": "offer", "item": "i1", "price": 41.17}],
        ("Dee", "2"): [{"type": "offer", "item": "i2", "price": 52.39}],
        ("Ana", "3"): [{"type": "accept", "item": "i2"}],
    }
    return {"actions": plan.get((name[1], round[1] if round else "1"), [])}


@pytest.fixture(scope="module")
def server():
    with Loopback(reply=story) as running, pytest.MonkeyPatch.context() as patch:
        # Or most of the time goes on loading certificates for each model, and on compiling unused templates.
        patch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
        patch.setattr(Prompts, "check", lambda self: None)
        yield running


def run(folder, experiment):
    (folder / "people.csv").write_text(PEOPLE)
    (folder / "ana.csv").write_text(PEOPLE.partition("Ben")[0])
    (folder / "study.toml").write_text(tomli_w.dumps(experiment))
    return marketsim.run(folder / "study.toml", out=folder / "run", report=False, max_cost=100)


@pytest.fixture(scope="module")
def calls(server, tmp_path_factory):
    """The requests of one run of a mechanism, by prompt set and setting."""
    found = {}

    def of(mechanism):
        if mechanism not in found:
            variants = {
                f"{prompts}/{name}": {
                    "prompts": prompts,
                    **variant,
                    "tiers": {"only": {"model": f"{prompts}/{name}"}},
                }
                for prompts in SETS
                for name, variant in variants_of(mechanism, prompts).items()
            }
            people = {"people": "ana.csv"} if mechanism in ("classifieds", "call_market") else {}
            market, start = {"mechanism": mechanism, **MARKETS[mechanism]}, len(server.calls)
            experiment = {"market": market, "population": people, "tiers": {"only": server.tier()}}
            run(tmp_path_factory.mktemp(mechanism), experiment | {"sweep": {"variant": variants}})
            found[mechanism] = defaultdict(list)
            for call in server.calls[start:]:
                found[mechanism][tuple(call.model.split("/"))].append(call)
        return found[mechanism]

    return of


@pytest.mark.parametrize("prompts", SETS)
@pytest.mark.parametrize("mechanism", MARKETS)
def test_every_agent_is_told_of_a_setting_only_when_it_is_on(calls, mechanism, prompts):
    usual = {line for call in calls(mechanism)[prompts, "none"] for line in call.system.splitlines()}
    for name, (_, patterns) in settings_of(mechanism, prompts).items():
        assert calls(mechanism)[prompts, name]
        for call in calls(mechanism)[prompts, name]:
            added = [line for line in call.system.splitlines() if line not in usual]
            assert bool(added) == bool(patterns), name
            assert not patterns or any(all(re.search(one, line) for one in patterns) for line in added), (name, added)


@pytest.mark.parametrize("prompts", SETS)
@pytest.mark.parametrize("mechanism", ["classifieds", "call_market", "haggle", "supply_chain"])
def test_the_guardrail_speaks_of_a_list_price_only_where_there_can_be_one(calls, mechanism, prompts):
    [line] = [line for line in calls(mechanism)[prompts, "limits"][0].system.splitlines() if "guardrail" in line]
    assert ("listed price" in line) == (mechanism in ("classifieds", "haggle"))


@pytest.mark.parametrize("prompts", SETS)
@pytest.mark.parametrize("mechanism", ["classifieds", "call_market", "haggle", "supply_chain"])
def test_a_guardrails_refusal_is_explained_in_the_next_turn(calls, mechanism, prompts):
    def explained(name):
        name += ", played" * (mechanism == "classifieds")
        return any("A safeguard stops you selling below $" in call.prompt for call in calls(mechanism)[prompts, name])

    assert explained("limits")
    assert not explained("none")


@pytest.mark.parametrize("prompts", SETS)
def test_an_onlooker_sees_offers_and_sale_prices_only_where_they_are_public(calls, prompts):
    def last_turn(name, agent):
        played = calls("classifieds")[prompts, f"{name}, played"]
        return [call for call in played if re.search(rf"\b{agent}\b", call.system)][-1].prompt

    def seen(name):
        return [price for price in ("$41.17", "$52.39") if price in last_turn(name, "Cy")]

    assert seen("none") == []
    assert seen("price record") == ["$52.39"]
    assert seen("public offers") == ["$41.17", "$52.39"]
    assert "approval" in last_turn("hand-off", "Dee")
    assert "approval" not in last_turn("none", "Dee")


@pytest.mark.parametrize("mechanism", MARKETS)
def test_the_sets_share_no_prompt(calls, mechanism):
    texts = Counter(
        text
        for prompts in SETS
        for text in {t for call in calls(mechanism)[prompts, "none"] for t in (call.system, call.prompt)}
    )
    assert max(texts.values()) == 1


def test_a_router_calls_its_model_only_when_enough_is_at_stake_and_with_the_same_terms(server, tmp_path):
    price = {"input": 2.0, "output": 10.0}
    tiers = {"routed": {"use": "router", "strong": "model", "threshold": 62}, "model": server.tier(price=price)}
    market = {"mechanism": "call_market", "fee": 0.07}
    results = run(tmp_path, {"market": market, "population": {"people": "people.csv"}, "tiers": tiers})

    assert dict(results.turns.select("agent", "tier").rows()) == {
        "Ana": "model",
        **dict.fromkeys(["Ben", "Cy", "Dee"], "small"),
    }
    assert "7%" in server.calls[-1].system
    assert set(results.calls.select("agent", "tier").rows()) == {("Ana", "model")}
