"""Loads LiteLLM so that it contacts nobody but the model, and gives each request a connection to itself."""

import logging
import os
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

import httpx

MAX_RESPONSE_BYTES = 20 * 2**20
MAX_WAIT_FOR_TURN = 5  # seconds, so that a request that is stuck while it is built does not stop the others

_SETTINGS = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    # Sends openai-chat through the same plain HTTP path as the other protocols, at less CPU per call than the SDK.
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "true",
}
_loading = threading.Lock()
_preparing = threading.Lock()
"""Held while LiteLLM builds a request. Built side by side, all the requests of a burst would leave with the last."""
_idle: list["_Connection"] = []
"""Kept for the whole process, so that each call of the Python API does not connect anew."""
if hasattr(os, "register_at_fork"):  # two processes on one socket would read each other's replies
    os.register_at_fork(after_in_child=_idle.clear)


def load_litellm() -> ModuleType:
    with _loading:
        return _import_litellm()


@cache
def _import_litellm() -> ModuleType:
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # its error logs repeat what a server echoes, keys too
    warnings.filterwarnings("ignore", category=UserWarning, module="pydantic")  # about LiteLLM's own types
    litellm.encode(model="gpt-4", text="")  # or each thread's first call would load a tokenizer of its own
    module: ModuleType = litellm
    return module


@contextmanager
def connection(timeout_seconds: float) -> Iterator[Any]:
    """Lends one request an HTTP client. One shared client stops at 100 requests, and gave stray errors above."""
    try:
        lent = _idle.pop()
    except IndexError:
        lent = _Connection()
    try:
        lent.begin(timeout_seconds)
        yield lent.handler
    finally:
        lent.pass_turn()
        _idle.append(lent)


class _Connection:
    def __init__(self) -> None:
        from litellm.llms.custom_httpx.http_handler import HTTPHandler

        hooks: dict[str, Any] = {"request": [lambda _: self.pass_turn()], "response": [self._bound]}
        self.handler = HTTPHandler(client=httpx.Client(verify=_ssl_context(), event_hooks=hooks))
        self._has_turn, self._deadline = False, 0.0

    def begin(self, timeout_seconds: float) -> None:
        self._has_turn = _preparing.acquire(timeout=MAX_WAIT_FOR_TURN)
        self._deadline = time.monotonic() + timeout_seconds

    def pass_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            _preparing.release()

    def _bound(self, response: httpx.Response) -> None:
        assert isinstance(response.stream, httpx.SyncByteStream)
        response.stream = _BoundedStream(response.stream, self._deadline)


@cache
def _ssl_context() -> Any:
    return httpx.create_ssl_context()


class _BoundedStream(httpx.SyncByteStream):
    """httpx times each read, so a reply that never ends would hold its slot for ever, or fill the memory."""

    def __init__(self, stream: httpx.SyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx.ReadTimeout("the reply did not end within params.timeout")
            if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
                raise httpx.ReadError(f"the reply is larger than the limit of {MAX_RESPONSE_BYTES >> 20} MiB")
            yield chunk

    def close(self) -> None:
        self._stream.close()
