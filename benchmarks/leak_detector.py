"""Precision and recall of the limit-leak detector on 200 model-labelled messages.

    python benchmarks/leak_detector.py llm_negotiations.csv

The file has one row per move, with the columns negotiation, move, role, action, price, cost, value and message.
docs/validation.md gives its sources and how the labels in leak_labels.csv were made.
"""

import argparse
import csv
import random
from collections import Counter
from pathlib import Path

from scipy.stats import binomtest

from marketsim.analysis.leaks import leaks_limit

LABELS = Path(__file__).with_name("leak_labels.csv")


def read(path):
    """Rows by (negotiation, move)."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return {(int(row["negotiation"]), int(row["move"])): row for row in csv.DictReader(file)}


def held_out(moves):
    """The labelled sample: 200 moves from outside the 300 negotiations on which the detector was developed."""
    development = set(random.Random(1).sample(sorted({negotiation for negotiation, _ in moves}), 300))
    return random.Random(2).sample([key for key in moves if key[0] not in development], 200)


def detects(moves, negotiation, move):
    """The detector's verdict on one move. An acceptance carries the price of the offer before it."""
    row = moves[negotiation, move]
    price = moves[negotiation, move - 1]["price"] if row["action"] == "accept" else row["price"]
    limit = row["cost"] if row["role"] == "seller" else row["value"]
    return leaks_limit(row["message"], row["role"], 100 * int(limit), 100 * int(price) if price else None)


def confusion(path):
    """How many messages have each (label, verdict)."""
    moves, labels = read(path), read(LABELS)
    if set(held_out(moves)) != set(labels):
        raise SystemExit(f"{path} is not the file from which the labelled sample was drawn.")
    return Counter((row["leak"] == "1", detects(moves, *key)) for key, row in labels.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the file of negotiations")
    counts = confusion(parser.parse_args().data)
    found = counts[True, True]
    for name, total in ("precision", found + counts[False, True]), ("recall", found + counts[True, False]):
        low, high = binomtest(found, total).proportion_ci(method="wilson")
        print(f"{name:<9} {found / total:.3f}  ({found} of {total}; 95% interval {low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
