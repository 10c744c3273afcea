"""A small priced experiment on a loopback server that never gives the same reply twice."""

import pytest
import tomli_w
from loopback import novel

import marketsim
from marketsim.cli import main

PRICE = {"input": 2.0, "output": 10.0}
PROVIDERS = ("anthropic", "openai", "compatible")


class PaidStudy:
    """Its tier `model` plays everyone, unless the settings say otherwise."""

    def __init__(self, server, folder, capsys):
        self.server, self.folder, self._capsys = server, folder, capsys
        self.file = folder / "study.toml"
        server.reply = novel()
        self.write()

    def write(self, provider="compatible", tier=(), size=6, rounds=3, **settings):
        model = self.server.tier(provider, **{"max_tokens": 500, "price": PRICE} | dict(tier))
        table = {"market": {"rounds": rounds}, "population": {"size": size}, "tiers": {"model": model}} | settings
        self.file.write_text(tomli_w.dumps(table), encoding="utf-8")

    def cli(self, *arguments):
        """The exit code, and all that was printed, on one line."""
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, " ".join(" ".join(self._capsys.readouterr()).split())

    def run(self, *arguments, out="run", cap=50):
        return self.cli("run", self.file, "--out", self.folder / out, "--max-cost", cap, "--no-report", *arguments)

    def load(self, out="run"):
        return marketsim.load(self.folder / out)

    def billed(self, price=PRICE):
        """Dollars, as the server would charge them."""
        return (
            sum(call.usage[0] * price["input"] + call.usage[1] * price["output"] for call in self.server.answered) / 1e6
        )
