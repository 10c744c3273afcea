"""What a tier's calls cost, in billionths of a dollar."""

import math
from datetime import UTC, datetime
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from marketsim.core.errors import InputError
from marketsim.llm.calls import NANOS, Usage
from marketsim.spec.model_tier import ModelTier, Price

_FRAMING = 1024  # tokens that a server may add: its chat template, and its own words about the schema
_STEP = 256  # sizes are rounded up to this, so that few worst cases need working out
_STANDARD = ("auto", "default", "standard_only")  # the service tiers that have the ordinary price
_STATE_IT = (
    "state its price in a tier file, in dollars per million tokens: price = { input = 2.0, output = 10.0 }. "
    "Add cached_input and cache_write if those rates differ."
)


class Tariff:
    """A tier's stated price, or else its model's list price. A server on this machine is free unless priced."""

    def __init__(self, tier: ModelTier) -> None:
        price = tier.price
        self.free = not any(price.model_dump().values()) if price else tier.on_loopback
        self._model = None if self.free else _stated(price) if price else _listed(tier)
        self._worst: dict[tuple[int, int], int] = {}
        self._service_tier = tier.service_tier
        if self._model and not price and tier.service_tier not in (None, *_STANDARD):
            if all(one.when != {"service_tier": tier.service_tier} for one in self._model.price_variants or ()):
                raise InputError(
                    f"No price is known for '{tier.model}' at the service_tier '{tier.service_tier}', so its cost "
                    f"cannot be capped. If the model has that service tier, {_STATE_IT}"
                )

    def cost(self, usage: Usage, served: str | None = None) -> int:
        """The price of these tokens today, at the service tier that `served` them, or else the one asked for."""
        return round(_total(self._rates(served or self._service_tier), usage)) if self._model else 0

    def _rates(self, service_tier: str | None) -> Any:
        assert self._model is not None
        context = None if service_tier in (None, *_STANDARD) else {"service_tier": service_tier}
        return self._model.get_prices(datetime.now(UTC), context)

    def worst_case(self, size: int, max_tokens: int) -> int:
        """The most that a request of `size` bytes can cost: a token a byte, at the dearest rate, and a full reply."""
        if self._model is None:
            return 0
        tokens = math.ceil(size / _STEP) * _STEP + _FRAMING
        if (tokens, max_tokens) not in self._worst:
            prices = self._model.prices
            schedules = [dated.prices for dated in prices] if isinstance(prices, list) else [prices]
            schedules.append(self._rates(self._service_tier))
            cases = [Usage(tokens, max_tokens, *cache) for cache in ((0, 0), (tokens, 0), (0, tokens))]
            self._worst[tokens, max_tokens] = math.ceil(max(_total(rates, use) for rates in schedules for use in cases))
        return self._worst[tokens, max_tokens]


@lru_cache(maxsize=256)
def tariff_of(tier: ModelTier) -> Tariff:
    """The tier's tariff. Raises InputError if its price is neither stated nor known."""
    return Tariff(tier)


def _total(rates: Any, usage: Usage) -> Decimal:
    from genai_prices import Usage as Tokens

    tokens = Tokens(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    return Decimal(rates.calc_price(tokens)["total_price"]) * NANOS


def _stated(price: Price) -> Any:
    from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice

    rates = {
        "input_mtok": price.input,
        "output_mtok": price.output,
        "cache_read_mtok": price.cached_input,
        "cache_write_mtok": price.cache_write,
    }
    prices = ModelPrice(**{name: Decimal(str(rate)) for name, rate in rates.items() if rate is not None})
    return ModelInfo("stated", ClauseEquals("stated"), prices=prices)


def _listed(tier: ModelTier) -> Any:
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    seller: dict[str, Any] = {"provider_api_url": tier.base_url} if tier.base_url else {"provider_id": tier.provider}
    try:
        return calc_price(Tokens(), tier.model, **seller).model
    except LookupError:
        raise InputError(
            f"No price is known for the model '{tier.model}' at {tier.base_url or tier.provider}, so its cost cannot "
            f"be capped.{_nearest(tier)} If the name is right, {_STATE_IT}"
        ) from None


def _nearest(tier: ModelTier) -> str:
    from genai_prices.data import providers

    priced = [model.id for provider in providers if provider.id == tier.provider for model in provider.models]
    near = [] if tier.base_url else get_close_matches(tier.model, priced, n=3)
    return f" The nearest with a price: {', '.join(near)}." if near else ""


def usd(nanos: float) -> str:
    """An amount for people to read. A small one keeps two significant digits."""
    amount = nanos / NANOS
    places = 2 if amount >= 0.1 or amount <= 0 else 1 - math.floor(math.log10(amount))
    return f"${amount:,.{places}f}"
