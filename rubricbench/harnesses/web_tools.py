"""The search agent's two tools: Serper for search, and the Jina reader for pages."""

import json
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import httpx
from tenacity import Retrying, retry_if_exception_type, retry_if_result, stop_after_attempt, wait_exponential

from rubricbench.core.records import well_formed
from rubricbench.core.secrets import redact
from rubricbench.harnesses.conversation import ServiceError

TRIES = 3
OUTAGES_BEFORE_FATAL = 3


def _tool(name: str, description: str, argument: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = [
    _tool("search", "Search the web. Returns the title, address and snippet of each result.", "query"),
    _tool("visit", "Read the web page or PDF at an http(s) address, as Markdown.", "url"),
]


@dataclass
class WebTools:
    http: httpx.Client
    serper_url: str
    serper_key: str
    jina_url: str
    jina_key: str
    max_characters: int
    _outages: Counter[str] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def call(self, name: str, arguments: str) -> str:
        """The model's own mistakes and a page's faults come back as text. A useless service raises ServiceError."""
        tools = {"search": (self._search, "query"), "visit": (self._visit, "url")}
        if name not in tools:
            return f"Error: there is no tool {name!r}. Use search or visit."
        tool, argument = tools[name]
        try:
            value = well_formed(json.loads(arguments)[argument]).strip()
        except (ValueError, KeyError, TypeError, AttributeError):
            value = ""
        if not value:
            return f'Error: {name} takes a JSON object with the text "{argument}".'
        try:
            text = redact(well_formed(tool(value)))
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            return redact(f"Error: {name} failed: {error}")
        cut = len(text) - self.max_characters
        return text if cut <= 0 else f"{text[: self.max_characters]}\n[{cut:,} more characters were cut]"

    def _search(self, query: str) -> str:
        headers = {"X-API-KEY": self.serper_key}
        response = self._request("Serper", "POST", f"{self.serper_url}/search", headers=headers, json={"q": query})
        if response.status_code in (401, 403) or (response.status_code == 400 and "credits" in response.text):
            raise ServiceError(f"Serper refused harness.serper_api_key: {response.text[:200]}", refuses_all=True)
        results = response.raise_for_status().json().get("organic") or []
        parts = ("title", "link", "date", "snippet")
        entries = ["\n".join(str(result[part]) for part in parts if result.get(part)) for result in results]
        return "\n\n".join(entries) or "No results. Try other words."

    def _visit(self, url: str) -> str:
        if not url.startswith(("http://", "https://")):
            return "Error: the address must start with http:// or https://."
        headers = {"Authorization": f"Bearer {self.jina_key}"} if self.jina_key else {}
        response = self._request("The Jina reader", "GET", f"{self.jina_url}/{url}", headers=headers)
        # The page's own status comes as a warning in a 200, so these two are about our account.
        if response.status_code in (401, 402):
            raise ServiceError(f"The Jina reader refused harness.jina_api_key: {response.text[:200]}", refuses_all=True)
        if response.is_error:
            return f"Error: the page cannot be read (status {response.status_code}): {response.text[:300]}"
        return response.text.strip() or "The page is empty."

    def _request(self, service: str, method: str, url: str, **options: Any) -> httpx.Response:
        retrying = Retrying(
            retry=retry_if_exception_type(httpx.TransportError) | retry_if_result(_overloaded),
            stop=stop_after_attempt(TRIES),
            wait=wait_exponential(0.5),
            retry_error_callback=lambda state: state.outcome,
        )
        outcome = retrying(self.http.request, method, url, **options)
        if isinstance(outcome, httpx.Response):
            self._outages[service] = 0
            return outcome
        cause = outcome.exception() or f"status {outcome.result().status_code}"
        # One page can make the reader fail or time out, so only a service that cannot be reached at all is down.
        if service == "Serper" or isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            with self._lock:
                self._outages[service] += 1
            if self._outages[service] >= OUTAGES_BEFORE_FATAL:
                raise ServiceError(f"{service} is down: {cause}", refuses_all=False)
        raise httpx.HTTPError(f"{service} did not answer ({cause})")


def _overloaded(response: httpx.Response) -> bool:
    return response.status_code == 429 or response.is_server_error
