"""A real, tiny model. It cannot bargain, so each person's notes spell out a reply for it to copy.

This proves the wiring, and nothing about prompts or economics.
"""

import csv
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

import marketsim
from marketsim.cli import main

pytestmark = pytest.mark.slow

START_SECONDS = 420  # the first start downloads the server and the model
MARKET = "[market]\nrounds = 1\n[population]\npeople = 'people.csv'\n[tiers]\nlocal = 'local'\n"
SELLERS = {"Ana": ("i1", "Bike", 65), "Ben": ("i2", "Kite", 20)}


def write_people(path):
    rows = [("person", "budget", "kind", "item", "price", "limit", "notes")]
    for name, (item, title, price) in SELLERS.items():
        reply = {"actions": [{"type": "list", "item": item, "price": price, "message": ""}], "explanation": "Sell it."}
        rows.append((name, 100, "sell", title, price, price - 10, f"Reply with: {json.dumps(reply)}"))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def is_ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def serving(script, log):
    """The address of the model's server, which is stopped afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {**os.environ, "LLAMA_ARG_THREADS": "1"}  # more threads spin on each other when the cores are busy
    with log.open("w") as out, subprocess.Popen([script, str(port)], stdout=out, stderr=out, env=env) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.skip(f"the local model could not be had: {log.read_text()[-300:].strip()}")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.timeout(1500)
def test_a_market_on_a_real_model_replays_with_the_server_off(shared, tmp_path):
    experiment = tmp_path / "tiny.toml"
    experiment.write_text(MARKET)
    write_people(tmp_path / "people.csv")
    with serving(shared("tools/serve-local-model"), tmp_path / "server.log") as url:
        settings = {"base_url": f"{url}/v1", "temperature": 0.0, "max_tokens": 80, "concurrency": 1, "timeout": 300.0}
        overrides = {f"tiers.local.{key}": value for key, value in settings.items()}
        live = marketsim.run(experiment, out=tmp_path / "live", overrides=overrides, report=False)
    assert live.calls.filter(attempt=0).height == live.turns.height == len(SELLERS)
    assert live.calls["model"].str.contains("SmolLM2").all()
    assert live.calls["input_tokens"].min() > 500
    listed = set(live.events.filter(kind="listed").select("agent", "item", "price_cents").rows())
    assert listed & {(name, item, price * 100) for name, (item, _, price) in SELLERS.items()}
    assert live.turns["reasoning"].str.contains("Sell it").any()

    with pytest.raises(SystemExit) as ending:
        main(["replay", str(live.path), "--out", str(tmp_path / "replay"), "--no-report"])
    assert ending.value.code == 0
    replay = marketsim.load(tmp_path / "replay")
    assert all(getattr(replay, table).equals(getattr(live, table)) for table in ("events", "turns", "calls"))
