"""The policy of a router tier, which gives each turn to a strong or a weak tier."""

from collections.abc import Awaitable

from marketsim.core.actions import Decision
from marketsim.core.policy import Policy, View
from marketsim.spec.fields import cents
from marketsim.spec.tiers import RouterTier


class Router:
    """Passes each turn to the strong member if enough is at stake, and names the member in the decision."""

    def __init__(self, tier: RouterTier, members: dict[str, Policy]) -> None:
        self._tier = tier
        self._members = members

    def decide(self, view: View) -> Decision | Awaitable[Decision]:
        name = self._tier.strong if view.stake_cents > cents(self._tier.threshold) else self._tier.weak
        for other, member in self._members.items():
            if other != name and hasattr(member, "observe"):
                member.observe(view)
        decision = self._members[name].decide(view)
        return decision._replace(tier=name) if isinstance(decision, Decision) else _named(decision, name)


async def _named(decision: Awaitable[Decision], tier: str) -> Decision:
    return (await decision)._replace(tier=tier)
