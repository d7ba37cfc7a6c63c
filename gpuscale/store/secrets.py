"""Keeps credentials out of stored runs."""

import re
from typing import Any

REDACTED = "<redacted>"
_NAME = r"secret|passw|token|credential|auth(?!or)|signature|(api|access|account|private)[-_]?key"
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
_ASSIGNMENT = re.compile(rf"((?:{_NAME})[\w-]*\"?\s*[=:]\s*)('[^']*'|\"[^\"]*\"|[^\s&,}}]+)", re.I)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+:[^/\s]+@")
_URL_QUERY = re.compile(r"(https?://[^\s?]+\?)[^\s'\"]+")
_CREDENTIAL = re.compile(
    r"\b(A[KS]IA[A-Z0-9]{16}|(gh[pousr]|github_pat|hf)_\w{20,}|(sk|xox[a-z])-[\w-]{20,}|AIza[\w-]{35}"
    r"|eyJ[\w-]{10,}\.[\w.-]{10,})|(?<=Bearer )[\w.~+/=-]{8,}|(?<=PRIVATE KEY-----)[^-]{20,}"
)
"""Keys that their issuers' prefixes give away, whatever they are called."""


def looks_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _secret_flag(value: Any) -> bool:
    return isinstance(value, str) and value[:1] == "-" and "=" not in value and looks_secret(value)


def redact(value: Any) -> Any:
    """A copy without the values of secret-looking keys and flags, and without logins in URLs."""
    if isinstance(value, dict):
        return {
            key: REDACTED
            if _SECRET_NAME.search(str(key)) and isinstance(inner, str | dict | list)
            else redact(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        pairs = zip((None, *value), value, strict=False)
        return [REDACTED if _secret_flag(flag) else redact(each) for flag, each in pairs]
    if isinstance(value, str):
        value = _URL_QUERY.sub(rf"\1{REDACTED}", _URL_LOGIN.sub(f"{REDACTED}@", value))
        return _ASSIGNMENT.sub(rf"\1{REDACTED}", _CREDENTIAL.sub(REDACTED, value))
    return value
