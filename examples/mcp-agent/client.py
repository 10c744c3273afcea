"""An agent that plays seats over MCP: python client.py URL [URL ...], with the addresses that the run printed.

Put your own agent in place of `decide`. One built on a language model would read `rules` and `text` instead of `view`.
"""

import asyncio
import sys

from mcp import Client

RETRIES = 120  # half a second apart, while the run is not there


def decide(view):
    """List at the asking price, and take any price that is within the person's limit."""
    me, actions = view["person"]["name"], []
    floors = {stock["item"]["id"]: stock["item"]["cost_cents"] for stock in view["stock"]}
    for talk in view["negotiations"]:
        item, offer = talk["listing"]["item"], talk["moves"][-1]
        if item in floors and offer["by"] != me and offer["price_cents"] >= floors[item]:
            actions.append({"type": "accept", "item": item, "to": talk["buyer"]})
            del floors[item]
    for stock in view["stock"]:
        if stock["listed_cents"] is None:
            actions.append({"type": "list", "item": stock["item"]["id"], "price_cents": stock["item"]["ask_cents"]})
    for search in view["searches"]:
        want, hits = search["want"], search["hits"]
        any_will_do = not want["brand"] and not want["condition"]
        if any_will_do and hits and hits[0]["price_cents"] <= min(want["value_cents"], view["cash_cents"]):
            actions.append({"type": "accept", "item": hits[0]["item"]})
    return actions[: view["schema"]["most"]]


async def call(url, tool, **arguments):
    """A tool's result. Both tools are safe to call again, so this outlasts a restart of the run."""
    for retries_left in reversed(range(RETRIES)):
        try:
            async with Client(url) as client:
                return await client.call_tool(tool, arguments)
        except Exception:
            if not retries_left:
                raise
            await asyncio.sleep(0.5)
    return None


async def play(url):
    """Play one seat until its market closes."""
    while True:
        seen = (await call(url, "look", show="json")).structured_content
        if seen["status"] == "closed":
            print(f"{seen['agent']}'s market {seen['market']} has closed.")
            return
        if seen["status"] == "stopped":
            await asyncio.sleep(0.5)
        elif seen["status"] == "your_turn":
            actions = decide(seen["view"])
            result = await call(url, "act", turn=seen["turn"], actions=actions)
            print(f"{seen['agent']}, turn {seen['turn']}: {result.content[0].text if result.is_error else actions}")


async def main(urls):
    await asyncio.gather(*map(play, urls))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or sys.exit(__doc__)))
