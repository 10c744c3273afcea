"""A stand-in for a model in the classifieds. It reads only the default prompts, and always answers one the same way."""

import re

CONDITIONS = ("poor", "fair", "good", "like new", "new")
_ITEM = re.compile(r"^- (i\d+) .*: asking \$([\d.]+), minimum \$([\d.]+)$", re.M)
_WANT = re.compile(r"^- (.*): maximum \$([\d.]+)(?:, brand must be (.*?))?(?:, condition at least (.*))?$", re.M)
_SEARCH = re.compile(r"^Listings for (.*):\n((?:- .*\n)+)", re.M)
_HIT = re.compile(r"^- (i\d+) (.*?), \$([\d.]+) from ", re.M)
_TALK = re.compile(
    r"^- (Buying|Selling) (i\d+) .* (?:from|to) (.*), listed at .* (Your|Their) move.\n((?:  - .*\n)+)", re.M
)
_OFFER = re.compile(r"^  - [\w ]+, \w+ offered \$([\d.]+)", re.M)


def trade(call):
    """List at the asking price, bid under it, counter once, and accept whatever is within the person's limit."""
    turn = call.prompt + "\n"
    items = {item: (float(ask), float(floor)) for item, ask, floor in _ITEM.findall(call.system)}
    talks = [(*talk[:4], [float(price) for price in _OFFER.findall(talk[4])]) for talk in _TALK.findall(turn)]
    actions = [*_sell(talks, items), *_buy(call.system, turn, talks)]
    unlisted = re.findall(r"^- (i\d+) .*: not listed$", turn, re.M)
    actions += [{"type": "list", "item": i, "price": items[i][0], "message": "In working order."} for i in unlisted]
    return {"actions": actions[:5], "explanation": f"Private thoughts on {len(actions)} moves."}


def _sell(talks, items):
    for side, item, buyer, move, prices in talks:
        if side == "Selling" and move == "Your":
            ask, floor = items[item]
            if prices[-1] >= floor:
                yield {"type": "accept", "item": item, "to": buyer, "price": prices[-1]}
            elif len(prices) == 1:
                price = round((ask + floor) / 2, 2)
                yield {"type": "offer", "item": item, "to": buyer, "price": price, "message": "Meet me here?"}
            else:
                yield {"type": "decline", "item": item, "to": buyer}


def _buy(system, turn, talks):
    wants = {product: (float(most), brand, least) for product, most, brand, least in _WANT.findall(system)}
    buying = {item: (move, prices) for side, item, _, move, prices in talks if side == "Buying"}
    ended = re.findall(r"i\d+", "".join(re.findall(r"^Bargained over.*", turn, re.M)))
    cash = float("".join(re.findall(r"Cash to spend: \$([\d.]+)", turn)) or 0)
    for product, lines in _SEARCH.findall(turn):
        most, brand, least = wants[product]
        most = min(most, cash)
        hits = [(item, float(price)) for item, goods, price in _HIT.findall(lines) if _fits(goods, brand, least)]
        open_here = [item for item, _ in hits if item in buying]
        fresh = [(item, price) for item, price in hits if item not in ended]
        if open_here:
            move, prices = buying[open_here[0]]
            if move == "Your":
                yield {"type": "accept" if prices[-1] <= most else "decline", "item": open_here[0]}
        elif fresh and most >= 0.01:
            item, price = fresh[0]
            yield {
                "type": "offer",
                "item": item,
                "price": round(min(most, 0.8 * price), 2),
                "message": "Would this do?",
            }


def _fits(goods, brand, least):
    good_enough = CONDITIONS[CONDITIONS.index(least) :] if least else ()
    return (not brand or f"({brand}" in goods) and (not least or any(goods.endswith(f"{c})") for c in good_enough))
