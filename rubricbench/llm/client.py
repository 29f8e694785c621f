"""One model behind one retry loop."""

import random
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from tenacity import Retrying, retry_if_exception

from rubricbench.core.models import ModelSpec
from rubricbench.core.records import well_formed
from rubricbench.core.secrets import redact
from rubricbench.core.usage import Budget, Usage
from rubricbench.llm.catalog import ModelFacts
from rubricbench.llm.failures import RequestError
from rubricbench.llm.messages import Message, estimate_tokens, with_provider_marks
from rubricbench.llm.throttle import POLL_SECONDS, Throttle

MAX_RETRY_AFTER_SECONDS = 600
OFFICIAL_URLS = {
    "openai-chat": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
}
# We price calls ourselves. Given no price, or zero, LiteLLM spends a fifth of each call's CPU in search of one.
_NO_PRICE_SEARCH = {"input_cost_per_token": 1e-18, "output_cost_per_token": 1e-18}


@dataclass(frozen=True)
class Completion:
    text: str
    stop_reason: str
    usage: Usage
    message: Message = field(repr=False)
    """As it must be sent back in a conversation, with its tool calls and reasoning."""


class Client:
    def __init__(self, spec: ModelSpec, budget: Budget | None = None) -> None:
        self.facts = ModelFacts(spec)
        self.outage: RequestError | None = None
        """The latest failure since the last answer. A timeout is none, since the model may only be slow."""
        self._spec = spec
        self._budget = budget or Budget()
        self._throttle = Throttle()
        self._takes_schema = True

    def load(self) -> None:
        """Imports LiteLLM, which the first call would otherwise do."""
        from rubricbench.llm.transport import load_litellm

        load_litellm()

    def complete(
        self,
        messages: list[Message],
        *,
        cancelled: Callable[[], bool],
        schema: dict[str, Any] | None = None,
        cache_key: str | None = None,
        **options: Any,
    ) -> Completion:
        """Raises RequestError when retries do not help, and Stopped if cancelled or out of budget before a try."""
        request = self._request(messages, cache_key) | options
        failures = _Failures(self._throttle, self._spec.params.max_retries)

        def must_stop() -> bool:
            return cancelled() or self._budget.exhausted

        def sleep(seconds: float) -> None:
            until = time.monotonic() + seconds
            while not must_stop() and (left := until - time.monotonic()) > 0:
                time.sleep(min(left, POLL_SECONDS))

        retrying = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, RequestError) and error.transient),
            stop=lambda _: failures.used_up,
            wait=lambda _: failures.pause_seconds,
            sleep=sleep,
            reraise=True,
        )
        return retrying(self._try, request, schema, must_stop, failures)

    def _try(
        self,
        request: dict[str, Any],
        schema: dict[str, Any] | None,
        must_stop: Callable[[], bool],
        failures: "_Failures",
    ) -> Completion:
        with self._throttle.turn(must_stop) as started_at:
            try:
                completion = self._send(request, schema if self._takes_schema else None)
            except RequestError as error:
                self.outage = self.outage if error.status == 408 else error
                failures.note(error)
                if error.status == 429 and error.transient:
                    self._throttle.refused(started_at, failures.pause_seconds)
                raise
            self.outage = None
            self._throttle.answered()
            return completion

    def _send(self, request: dict[str, Any], schema: dict[str, Any] | None) -> Completion:
        from rubricbench.llm.transport import connection, load_litellm

        litellm = load_litellm()
        extras: dict[str, Any] = {"messages": with_provider_marks(request["messages"], self.facts.cache_style)}
        if schema:
            json_schema = {"name": "verdict", "strict": True, "schema": schema}
            extras["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        own_client = self._spec.api_protocol != "litellm"  # other providers may want a client of their own kind
        try:
            with connection(request["timeout"]) if own_client else nullcontext() as client:
                response = litellm.completion(**request | extras, client=client)
        except Exception as cause:
            error = RequestError(cause, ever_answered=self._throttle.answers > 0)
            if error.empty_reply:
                return self._completion(None, request)
            if not (schema and error.refuses_schema):
                raise error from None
        else:
            return self._completion(response, request)
        completion = self._send(request, None)  # the instructions describe the format too
        self._takes_schema = False
        return completion

    def _request(self, messages: list[Message], cache_key: str | None) -> dict[str, Any]:
        spec = self._spec
        request: dict[str, Any] = spec.params.model_dump(exclude_none=True) | {
            "model": self.facts.litellm_name,
            "messages": messages,
            # Explicit, so that no variable of the environment can send the call elsewhere.
            "api_base": spec.base_url or OFFICIAL_URLS.get(spec.api_protocol),
            # Given no key, LiteLLM would send the environment's OPENAI_API_KEY to this server.
            "api_key": spec.key or ("none" if spec.base_url else None),
            "max_retries": 0,
        }
        if spec.api_protocol == "anthropic":
            request["api_base"] = request["api_base"].removesuffix("/v1")
        if self.facts.cache_style == "breakpoint":  # unless it is explicit, every prompt is written at a premium
            request["prompt_cache_options"] = {"mode": "explicit"}
            request["prompt_cache_key"] = cache_key
        if not self.facts.listed:
            request |= _NO_PRICE_SEARCH
        return request

    def _completion(self, response: Any, request: dict[str, Any]) -> Completion:
        counts = response.usage.model_dump() if getattr(response, "usage", None) else {}
        usage = self.facts.usage(counts, getattr(response, "service_tier", None) or self._spec.params.service_tier)
        # A server that reports no usage must not make the budget blind.
        guess = None if usage.input_tokens else {"prompt_tokens": estimate_tokens(request["messages"])}
        self._budget.spend(self.facts.usage(guess, None) if guess else usage)
        if not (response and response.choices):
            return Completion("", "empty", usage, {"role": "assistant", "content": ""})
        choice = response.choices[0]
        text = redact(well_formed(choice.message.content or ""))
        message = choice.message.model_dump(exclude_none=True, warnings=False) | {"content": text}
        return Completion(text, choice.finish_reason or "stop", usage, message)


class _Failures:
    """The failed tries of one request."""

    def __init__(self, throttle: Throttle, max_retries: int) -> None:
        self.pause_seconds = 0.0
        self._throttle, self._max_retries = throttle, max_retries
        self._answers_seen = throttle.answers
        self._count = 0.0

    def note(self, error: RequestError) -> None:
        # A 429 while other requests get through is a queue, not an outage, and counts for little.
        queueing = error.status == 429 and self._throttle.answers > self._answers_seen
        self._answers_seen = self._throttle.answers
        self._count += 0.2 if queueing else 1
        backoff = min(60, 0.5 * 2**self._count) * random.uniform(0.5, 1)
        self.pause_seconds = backoff if error.retry_after is None else min(error.retry_after, MAX_RETRY_AFTER_SECONDS)

    @property
    def used_up(self) -> bool:
        return self._count > self._max_retries
