"""Keeps credentials out of stored runs."""

import re
from typing import Any

REDACTED = "<redacted>"
_NAME = r"secret|passw|token|credential|auth(?!or)|signature|(api|access|account|private)[-_]?key"
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
_ASSIGNMENT = re.compile(rf"((?:{_NAME})[\w-]*\"?\s*[=:]\s*)('[^']*'|\"[^\"]*\"|[^\s&,}}]+)", re.I)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+:[^/\s]+@")
_URL_QUERY = re.compile(r"(https?://[^\s?]+\?)[^\s'\"]+")


def redact(value: Any) -> Any:
    """A copy without the values of secret-looking keys, and without logins in URLs."""
    if isinstance(value, dict):
        return {
            key: REDACTED
            if _SECRET_NAME.search(str(key)) and isinstance(inner, str | dict | list)
            else redact(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact(each) for each in value]
    if isinstance(value, str):
        value = _URL_QUERY.sub(rf"\1{REDACTED}", _URL_LOGIN.sub(f"{REDACTED}@", value))
        return _ASSIGNMENT.sub(rf"\1{REDACTED}", value)
    return value
