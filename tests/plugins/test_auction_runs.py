"""The example auction, installed, gets all that a built-in mechanism does."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from paid_study import PRICE

import marketsim
from marketsim import Action, Decision

EXPERIMENT = "english_auction/auction-or-classifieds"
SMALL = {"population.size": 12, "market.rounds": 6}
AUCTION = {"mechanism": "english_auction", "rounds": 4}

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:the report's section")]


def run(out, overrides=(), replicates=2, **options):
    overrides = SMALL | dict(overrides)
    return marketsim.run(EXPERIMENT, out=out, replicates=replicates, overrides=overrides, report=False, **options)


def bid_from_the_prompt(call):
    """Open every item at its minimum, and bid each want's maximum on the first lot shown for it."""
    floors = dict(re.findall(r"^- (i\d+) .*, minimum \$([\d.]+)", call.system, re.M))
    values = dict(re.findall(r"^- (w\d+) .*: maximum \$([\d.]+)", call.system, re.M))
    unlisted = re.findall(r"i\d+", "".join(re.findall(r"^Not yet listed.*", call.prompt, re.M)))
    lots = re.findall(r"^Lots for (w\d+) .*\n- (i\d+) ", call.prompt, re.M)
    actions = [{"type": "bid", "item": lot, "price": float(values[want])} for want, lot in lots]
    actions += [{"type": "list", "item": item, "price": float(floors[item])} for item in unlisted]
    return {"actions": actions[:5], "explanation": "At my limits."}


def test_it_is_swept_replayed_and_compared_and_its_run_opens_without_it(site, paid):
    results = run("run", {"primary": "bid_up"})
    assert results.markets["mechanism"].to_list() == ["classifieds", "english_auction"] * 2
    assert results.deals["market"].n_unique() == 4
    assert results.manifest["plugins"] == {
        "english_auction": {"package": "marketsim-english-auction", "version": "0.1.0"}
    }
    opening = {
        (market, item): price
        for market, item, price in results.events.filter(kind="listed")["market", "item", "price_cents"].rows()
    }
    gains = [
        price - opening[market, item]
        for market, item, price in results.deals["market", "item", "price_cents"].rows()
        if market % 2 == 0
    ]
    assert 0 < sum(gains) / 200 == pytest.approx(results.summary().filter(measure="bid_up")["estimate"].item())

    site.install_auction("0.2.0")
    code, printed = paid.cli("replay", "run", "--out=again", "--no-report")
    assert code == 0
    assert "of marketsim-english-auction 0.1.0, and now has that of marketsim-english-auction 0.2.0" in printed
    assert paid.load("again").events.equals(results.events)
    assert re.search(r"marketsim-english-auction\W+0.1.0\W+.*0.2.0", paid.cli("compare", "run", "again")[1])

    welfare = results.welfare()
    site.uninstall()
    advice = "came from the package marketsim-english-auction 0.1.0. If you trust that package, install it."
    assert paid.load().welfare().equals(welfare)
    assert paid.cli("report", "run")[0] == paid.cli("compare", "run", "again")[0] == 0
    page = (paid.folder / "run" / "report.html").read_text("utf-8")
    assert advice in page
    assert "could not be computed" not in page
    code, printed = paid.cli("replay", "run", "--out=third")
    assert (code, advice in printed) == (2, True)


def test_models_play_from_its_templates_which_the_run_keeps(site, paid):
    paid.server.reply = bid_from_the_prompt
    paid.write(market=AUCTION | {"fee": 0.05, "increment": 0.25}, size=10)
    assert paid.cli("check", paid.file)[0] == paid.cli("estimate", paid.file)[0] == 0
    assert not paid.server.calls
    assert paid.run()[0] == 0
    results, calls = paid.load(), len(paid.server.calls)
    assert results.deals.height
    assert calls == results.turns.height
    told = ("$0.25 more than the second-highest", "fee of 5%", "Reply with one JSON object")
    assert all(text in paid.server.calls[0].system for text in told)
    shipped = site.example / "marketsim_english_auction" / "prompts" / "turn.j2"
    assert (results.path / "inputs/mechanisms/english_auction/turn.j2").read_bytes() == shipped.read_bytes()
    assert paid.cli("replay", "run", "--out=again", "--no-report")[0] == 0
    assert paid.load("again").events.equals(results.events)
    fork = results.fork(1, results.turns["turn"][-1], out="fork", max_cost=1, report=False)
    assert fork.deals.height == 2 * results.deals.height
    assert len(paid.server.calls) == calls


def test_a_stopped_sweep_of_models_resumes_and_pays_nothing_twice(site, paid):
    paid.server.reply = bid_from_the_prompt
    paid.write(size=5, sweep={"market.mechanism": ["english_auction", "classifieds"]})
    paid.server.fault = lambda call: "quota" if len(paid.server.answered) >= 6 else None
    assert paid.run()[0] == 3
    paid.server.fault = lambda call: None
    assert paid.run()[0] == 0
    assert paid.load().manifest["spending"]["spent_usd"] == pytest.approx(paid.billed(PRICE))
    assert len(paid.server.answered) == paid.load().calls.height


def test_a_prompt_set_overrides_its_templates_and_those_that_they_include(site, paid):
    own = paid.folder / "own"
    (own / "english_auction").mkdir(parents=True)
    (own / "english_auction" / "turn.j2").write_text("Going once, in round {{ view.round }}.")
    (own / "manner.j2").write_text("Wave the paddle.")
    paid.write(market=AUCTION | {"rounds": 2}, size=2, sweep={"prompts": ["own", "casual", "formal"]})
    assert paid.run()[0] == 0
    assert {(call.prompt.startswith("Going"), call.system.endswith("paddle.")) for call in paid.server.calls} == {
        (True, True),
        (False, False),
    }
    (own / "english_auction" / "turn.j2").rename(own / "english_auction" / "turns.j2")
    assert "Did you mean 'english_auction/turn.j2'" in paid.cli("check", paid.file)[1]


def test_a_python_policy_plays_it_one_turn_at_a_time(site, tmp_path):
    class Giveaway:
        def decide(self, view):
            return Decision(tuple(Action("list", item.id, price_cents=0) for item in view.unlisted[:5]))

    overrides = {"sweep.market.mechanism": ["english_auction"], "market.schedule": "sequential", "market.reserve": 0.75}
    results = run(tmp_path / "run", overrides, replicates=1, tiers={"small": Giveaway})
    theirs = results.agents.filter(tier="small")["agent"].implode()
    assert results.deals.filter(results.deals["seller"].is_in(theirs))["price_cents"].min() == 75


def test_its_run_forks(site, paid):
    parent = run("run", replicates=1)
    events = parent.events.filter(market=2).drop("market")
    deal = parent.deals.filter(market=2).row(0, named=True)
    turn = events.filter(kind="listed", item=deal["item"])["turn"].item()
    same = parent.fork(2, turn, out="same", report=False)
    assert same.events.filter(market=2).drop("market").equals(events)
    dear = json.dumps([{"type": "list", "item": deal["item"], "price": 99_999}])
    assert paid.cli("fork", "run", "--market=2", f"--turn={turn}", f"--actions={dear}", "--out=dear")[0] == 0
    assert paid.load("dear").deals.filter(item=deal["item"])["market"].to_list() == [1]
    assert paid.load("dear").manifest["plugins"] == parent.manifest["plugins"]

    taxed = parent.fork(2, 0, out="taxed", overrides={"market.fee": 0.1}, report=False)
    assert set(taxed.deals.filter(taxed.deals["seller_fee_cents"] > 0)["market"]) == {2}
    with pytest.raises(marketsim.InputError, match="cannot change part-way"):
        parent.fork(2, turn, out="late", overrides={"market.fee": 0.1})
    with pytest.raises(marketsim.InputError, match="no deal can wait for approval"):
        parent.fork(2, 0, out="approved", overrides={"market.approval_above": 5})
    site.uninstall()
    code, printed = paid.cli("fork", "run", "--market=2", "--turn=0", "--out=absent")
    assert (code, "If you trust that package, install it" in printed) == (2, True)


def test_a_worker_with_another_version_of_it_is_refused(site, tmp_path):
    class Upgraded(ThreadPoolExecutor):
        def submit(self, *task):
            site.install_auction("0.2.0")
            return super().submit(*task)

    with Upgraded() as workers, pytest.raises(marketsim.InputError, match="or the english_auction mechanism than"):
        run(tmp_path / "run", replicates=1, executor=workers)


def test_an_editable_install_is_run_afresh_since_its_code_may_have_changed(site, paid):
    assert run(None, replicates=1).path == run(None, replicates=1).path
    (site.install_auction() / "direct_url.json").write_text(json.dumps({"url": "", "dir_info": {"editable": True}}))
    assert run(None, replicates=1).path.name.endswith("-2")


def test_pip_installs_it_and_workers_play_it(tmp_path):
    root, target = Path(__file__).resolve().parents[2], tmp_path / "site"
    source = shutil.copytree(root / "examples" / "english-auction", tmp_path / "source")
    subprocess.run([sys.executable, "-m", "pip", "-q", "install", "--no-deps", "--target", target, source], check=True)
    shutil.rmtree(source)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), str(root)])}

    def command(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "marketsim", *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Paid above opening" in command("run", EXPERIMENT, "--out=run", "--workers=2")
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert ["Paid above opening" in page, "could not be computed" in page] == [True, False]
    command("replay", "run", "--out=again", "--workers=1", "--no-report")
    assert marketsim.load(tmp_path / "again").events.equals(marketsim.load(tmp_path / "run").events)
    assert (tmp_path / "run" / "inputs" / "mechanisms" / "english_auction" / "system.j2").exists()
