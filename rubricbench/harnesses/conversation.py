"""An agent's exchange with its model, and what the attempt comes to."""

import math
import time
from collections.abc import Callable
from typing import Any

from rubricbench.core.errors import Stopped
from rubricbench.core.models import ModelSpec
from rubricbench.core.records import digest
from rubricbench.core.submissions import REFUSED, Assignment, Submission
from rubricbench.core.usage import Usage
from rubricbench.llm.client import Client, Completion
from rubricbench.llm.failures import RequestError
from rubricbench.llm.messages import Message, text_block


class ServiceError(Exception):
    """A tool's service is of no use to this attempt, through no fault of the agent's."""

    def __init__(self, message: str, refuses_all: bool) -> None:
        super().__init__(message)
        self.refuses_all = refuses_all


class Conversation:
    def __init__(self, model: ModelSpec, assignment: Assignment, messages: list[Message]) -> None:
        self.messages = messages
        self._client = Client(model, assignment.budget)
        self._client.load()
        self._model, self._assignment = model, assignment
        self._usage = Usage()
        self._started = time.monotonic()

    @property
    def seconds_used(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return (self._assignment.timeout_seconds or math.inf) - self.seconds_used

    def ask(self, cached: bool = False, **options: Any) -> Completion:
        """With `cached`, the conversation will go on, so it pays to cache it."""
        completion = self._client.complete(
            self._marked() if cached and self._client.facts.cache_style != "automatic" else self.messages,
            cancelled=lambda: self._assignment.stop.is_set() or self.seconds_left <= 0,
            cache_key=digest(self._assignment.brief.task_id, self._assignment.attempt)[:32],
            timeout=max(0.1, min(self._model.params.timeout, self.seconds_left)),
            **options,
        )
        self._usage += completion.usage
        self.messages.append(completion.message)
        return completion

    def _marked(self) -> list[Message]:
        """Marks the end of this request, to write, and the end of the one before, to read."""
        roles = [message["role"] for message in self.messages]
        ends = [position - 1 for position, role in enumerate([*roles, "assistant"]) if role == "assistant"][-2:]
        return [
            message | {"content": [text_block(message["content"], cached=position in ends)]}
            if message["role"] in ("user", "tool")
            else message
            for position, message in enumerate(self.messages)
        ]

    def conduct(self, talk: Callable[["Conversation"], Submission]) -> Submission:
        """Runs `talk`, and tells the agent's own failures from those of the set-up."""
        try:
            submission = talk(self)
        except (Stopped, RequestError, ServiceError) as error:
            submission = self._failed(error)
        return submission.model_copy(update={"trajectory": self.messages, "usage": self._usage})

    def _failed(self, error: Stopped | RequestError | ServiceError) -> Submission:
        if self.seconds_left <= 0 and not isinstance(error, ServiceError):
            # Time that went on waiting out an outage is not the agent's own failure.
            if not (outage := self._client.outage):
                return Submission().timed_out()
            error = outage
        if isinstance(error, Stopped):
            return Submission().stopped()
        if isinstance(error, ServiceError):
            return Submission().with_issue("FATAL", REFUSED if error.refuses_all else "service_failed", str(error))
        if error.overflow:
            return Submission().with_issue("ERROR", "context_overflow", f"The model's context is full: {error}")
        message = f"The request to the model {self._model.id} failed: {error}"
        return Submission().with_issue("FATAL", REFUSED if error.refuses_all else "model_request_failed", message)


def as_report(completion: Completion) -> Submission:
    text = completion.text.lstrip()
    if text.startswith("<think>"):  # a local server may leave the model's reasoning in
        text = text.partition("</think>")[2].lstrip()
    if completion.stop_reason in ("length", "content_filter"):
        message = f"The model's answer was cut off ({completion.stop_reason})."
        return Submission(report=text).with_issue("ERROR", "answer_cut_off", message)
    return Submission(report=text)
