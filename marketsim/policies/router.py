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

    def _chosen(self, view: View) -> str:
        return self._tier.strong if view.stake_cents > cents(self._tier.threshold) else self._tier.weak

    def observe(self, view: View) -> None:
        """Count a turn that a fork decides. A script whose turn it was goes through it, as it would alone."""
        for name, member in self._members.items():
            if hasattr(member, "observe"):
                member.observe(view)
            elif name == self._chosen(view):
                member.decide(view)

    def remember(self, view: View, decision: Decision) -> None:
        """Tell the members what was done on that turn."""
        for member in self._members.values():
            if hasattr(member, "remember"):
                member.remember(view, decision)

    def decide(self, view: View) -> Decision | Awaitable[Decision]:
        name = self._chosen(view)
        others = [member for other, member in self._members.items() if other != name]
        for member in others:
            if hasattr(member, "observe"):
                member.observe(view)

        def named(decision: Decision) -> Decision:
            for member in others:
                if hasattr(member, "remember"):
                    member.remember(view, decision)
            return decision._replace(tier=name)

        async def later(decision: Awaitable[Decision]) -> Decision:
            return named(await decision)

        decision = self._members[name].decide(view)
        return named(decision) if isinstance(decision, Decision) else later(decision)
