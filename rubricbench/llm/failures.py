"""What a failed request means: try again, give up on this one, or give up on them all."""

import re
import time
from email.utils import parsedate_to_datetime

from rubricbench.core.secrets import redact

_LITELLM_NOISE = re.compile(r"\b(litellm\.)?\w+(Error|Exception|Timeout)( -|:) ")
_OVERFLOW = re.compile(r"context.?(window|length|size)|prompt is too long|too many tokens|token count.*exceeds", re.I)
_SCHEMA = re.compile(r"schema|response.?format|structured.?output|output_(format|config)|text\.format|json.mode", re.I)
_EMPTY = re.compile(r"Unknown items in responses API response|no 'choices'|empty choices", re.I)
_NO_VISION = re.compile(r"image input is not supported|not support image|not a multimodal model", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota.*openai|credit balance", re.I | re.S)
_BAD_SETTING = re.compile(
    r"api.?key|model.{0,80}(not found|not exist|not supported)|(invalid|unknown|not a valid) model"
    r"|unsupported.?(param|value)|unrecognized request argument",
    re.I,
)


class RequestError(Exception):
    """Classified by status and wording, since LiteLLM's exception classes differ between protocols."""

    def __init__(self, error: Exception, ever_answered: bool) -> None:
        text = redact(f"{type(error).__name__}: {error}").partition("\nTraceback")[0]
        text = _LITELLM_NOISE.sub("", text).partition(". Handle with `")[0].strip()
        self.status: int = getattr(error, "status_code", None) or 500
        super().__init__(f"{text[:600]} (status {self.status})")
        body = f"{error} {getattr(error, 'code', '')} {getattr(error, 'body', '')}"
        self.overflow = self.status in (400, 413, 422, 500) and bool(_OVERFLOW.search(type(error).__name__ + body))
        self.refuses_schema = self.status in (400, 422, 500, 501) and not self.overflow and bool(_SCHEMA.search(text))
        # A 403 or 404 can be about one request, such as a moderated report, if others went through.
        wrong_setting = self.status in (403, 404, 405) or (self.status == 400 and _BAD_SETTING.search(body))
        lasting = self.status in (401, 402) or _NO_CREDIT.search(body) or _NO_VISION.search(body)
        self.refuses_all = bool(lasting or (wrong_setting and not ever_answered))
        self.empty_reply = bool(_EMPTY.search(text))  # LiteLLM raises on some, though the request succeeded
        self.retry_after = _retry_after(getattr(error, "litellm_response_headers", None) or {})

    @property
    def transient(self) -> bool:
        return (self.status in (408, 409, 429) or self.status >= 500) and not (self.refuses_all or self.overflow)


def _retry_after(headers: dict[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        seconds = float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None
    return max(0.0, seconds)
