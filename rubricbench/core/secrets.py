"""Keys are redacted by value, wherever they turn up: servers echo them and agents print them."""

import json
import os
import re
import threading
from typing import Annotated, AnyStr

from pydantic import AfterValidator, SecretStr

REDACTED = "[redacted]"

_known: tuple[str, ...] = ()
_remembering = threading.Lock()


def names_a_key(name: str) -> bool:
    return bool(re.search(r"(^|[-_.])(apikey|key|token|secret|password|authorization)$", name, re.IGNORECASE))


def remember(value: str) -> None:
    global _known
    value = value.strip()
    # Local servers take stand-ins such as "none" or "EMPTY"; hiding those would damage ordinary prose.
    if len(value) < 6 or (len(value) < 16 and (value.isalpha() or value.isdigit())):
        return
    with _remembering:  # or of two threads' keys, one could be forgotten
        _known = tuple(sorted({*_known, value, json.dumps(value)[1:-1]}, key=len, reverse=True))


def remember_in_url(text: str) -> None:
    for password in re.findall(r"://[^/:@\s]*:([^/@\s]+)@", text):
        remember(password)
    for name, value in re.findall(r"[?&]([\w-]+)=([^&#\s]+)", text if "://" in text else ""):
        if names_a_key(name):
            remember(value)


def remember_environment() -> None:
    """LiteLLM, MLflow and agents also read keys that no config names."""
    for name, value in os.environ.items():
        remember_in_url(value)
        # A variable such as PROJECT_KEY is no secret, unless its value looks like one.
        vague = name.upper().endswith("_KEY") and not re.search("API|ACCESS|SECRET", name.upper())
        if names_a_key(name) and len(value) >= 12 and (not vague or len(re.findall(r"\d", value)) >= 4):
            remember(value)


def redact(text: AnyStr) -> AnyStr:
    for key in _known:
        text = text.replace(key, REDACTED) if isinstance(text, str) else text.replace(key.encode(), REDACTED.encode())
    return text


def _register(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("a key cannot hold line breaks or characters outside ASCII")
    remember(value)
    return SecretStr(value)


Secret = Annotated[SecretStr, AfterValidator(_register)]
