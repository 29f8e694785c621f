"""What is known of a model: its prices, its limits and how it caches.

The facts come from LiteLLM's bundled map, read as a file: importing LiteLLM takes seconds, and a dry run or a rerun
from the store has no other need for it.
"""

import json
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from rubricbench.core.models import ModelSpec, Prices
from rubricbench.core.usage import Usage

CacheStyle = Literal["anthropic", "breakpoint", "automatic"]

_PROVIDERS = {"openai-chat": "openai", "openai-responses": "openai", "anthropic": "anthropic", "gemini": "gemini"}
_PRICE_KEYS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_LONG_PROMPT_PRICE = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")
_FLEX_DISCOUNT = 0.5


def litellm_folder() -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def _entry(model: str) -> dict[str, Any]:
    known: dict[str, Any] = json.loads((litellm_folder() / "model_prices_and_context_window_backup.json").read_bytes())
    provider, _, bare = model.partition("/")
    bare = bare.removeprefix("responses/")
    if model not in known and known.get(bare, {}).get("litellm_provider", "").startswith(provider):
        return dict(known[bare])
    return dict(known.get(model, {}))


@dataclass(frozen=True)
class ModelFacts:
    spec: ModelSpec

    @property
    def litellm_name(self) -> str:
        if self.spec.api_protocol == "litellm":
            return str(self.spec.id)
        route = "responses/" if self.spec.api_protocol == "openai-responses" else ""
        return f"{_PROVIDERS[self.spec.api_protocol]}/{route}{self.spec.id}"

    @cached_property
    def _long_prompt_steps(self) -> list[int]:
        """In thousands of tokens. Above each, the prices rise."""
        return [int(match[1]) for key in self._facts if (match := _LONG_PROMPT_PRICE.fullmatch(key))]

    @property
    def _facts(self) -> dict[str, Any]:
        return _entry(self.litellm_name)

    @property
    def listed(self) -> bool:
        """The name of a listed model stands for fixed weights. A local server's can change under it."""
        return bool(self._facts) and not self.litellm_name.startswith(("ollama", "hosted_vllm", "lm_studio"))

    @property
    def lacks_vision(self) -> bool:
        # The map's silence means "no" only for the providers whose entries are complete.
        complete = self._facts.get("litellm_provider") in _PROVIDERS.values()
        return not self._facts.get("supports_vision", not complete or "ft:" in self.litellm_name)

    @property
    def context_tokens(self) -> int | None:
        return self._facts.get("max_input_tokens")

    @cached_property
    def cache_style(self) -> CacheStyle:
        protocol, name = self.spec.api_protocol, str(self.spec.id).lower()
        if protocol == "anthropic" or ("claude" in name and protocol in ("litellm", "openai-chat")):
            return "anthropic"
        version = re.search(r"(?:^|/)gpt-(\d)(?:\.(\d+))?\b", name)
        if protocol != "gemini" and version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
            return "breakpoint"
        return "automatic"

    @property
    def should_cache(self) -> bool:
        return self.cache_style != "automatic" or bool(self._facts.get("supports_prompt_caching"))

    @property
    def min_cached_tokens(self) -> int:
        return max(1024, int(self._facts.get("prompt_cache_min_tokens", 0)))

    @property
    def priced(self) -> bool:
        return self.cost(Usage(), None) is not None

    def usage(self, counts: dict[str, Any], service_tier: str | None) -> Usage:
        """One call, from counts in OpenAI's shape, whose prompt tokens include the cached ones."""
        details = counts.get("prompt_tokens_details") or {}
        read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        call = Usage(
            calls=1,
            fresh_tokens=max(0, (counts.get("prompt_tokens") or 0) - read - written),
            cache_write_tokens=written,
            cache_read_tokens=read,
            output_tokens=counts.get("completion_tokens") or 0,
        )
        return call.model_copy(update={"cost_usd": self.cost(call, service_tier) if call.input_tokens else None})

    def cost(self, call: Usage, service_tier: str | None) -> float | None:
        """The price of one call, at the tier that served it."""
        prices = self.spec.prices if self.spec.prices.input is not None else self._list_prices(call, service_tier)
        if prices.input is None or prices.output is None:
            return None
        return (
            call.fresh_tokens * prices.input
            + call.cache_write_tokens * (prices.input if prices.cache_write is None else prices.cache_write)
            + call.cache_read_tokens * (prices.input if prices.cache_read is None else prices.cache_read)
            + call.output_tokens * prices.output
        ) / 1e6

    def _list_prices(self, call: Usage, service_tier: str | None) -> Prices:
        facts = self._facts
        step = max((step for step in self._long_prompt_steps if call.input_tokens > step * 1000), default=None)
        tier = f"{_PRICE_KEYS['input']}_{service_tier}"
        factor = 1.0
        if facts.get(tier) and facts.get(_PRICE_KEYS["input"]):
            factor = facts[tier] / facts[_PRICE_KEYS["input"]]
        elif service_tier == "flex" and facts.get("litellm_provider") in ("openai", "gemini"):
            factor = _FLEX_DISCOUNT  # the map lacks the flex prices of some models

        def price(key: str) -> float | None:
            key = f"{key}_above_{step}k_tokens" if f"{key}_above_{step}k_tokens" in facts else key
            per_token = facts.get(f"{key}_{service_tier}", facts[key] * factor) if key in facts else None
            return None if per_token is None else per_token * 1e6

        return Prices(**{name: price(key) for name, key in _PRICE_KEYS.items()})
