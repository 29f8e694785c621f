"""Loads LiteLLM so that it contacts nobody but the model, and gives each thread a connection of its own."""

import logging
import os
import threading
import time
import warnings
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import Any

import httpx

_SETTINGS = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    # Sends openai-chat through the same plain HTTP path as the other protocols, at less CPU per call than the SDK.
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "true",
}
_loading = threading.Lock()
_thread = threading.local()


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


def thread_client(timeout_seconds: float) -> Any:
    """This thread's HTTP client, set for a request that starts now.

    A shared pool stops at 100 requests, and gave stray errors under 256 threads.
    """
    from litellm.llms.custom_httpx.http_handler import HTTPHandler

    if not hasattr(_thread, "client"):
        hooks = {"response": [_bound_total_time]}
        _thread.client = HTTPHandler(client=httpx.Client(verify=_ssl_context(), event_hooks=hooks))
    _thread.deadline = time.monotonic() + timeout_seconds
    return _thread.client


@cache
def _ssl_context() -> Any:
    return httpx.create_ssl_context()


def _bound_total_time(response: httpx.Response) -> None:
    assert isinstance(response.stream, httpx.SyncByteStream)
    response.stream = _DeadlineStream(response.stream, _thread.deadline)


class _DeadlineStream(httpx.SyncByteStream):
    """httpx times each read, so a reply that trickles would hold its slot for ever."""

    def __init__(self, stream: httpx.SyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx.ReadTimeout("the reply did not end within params.timeout")
            yield chunk

    def close(self) -> None:
        self._stream.close()
