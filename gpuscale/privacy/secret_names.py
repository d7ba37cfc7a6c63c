"""Whether a name says that its value is a credential. Names are judged by their words."""

import re
from functools import lru_cache

KEY_CHARACTERS = 16
"""A shorter `key` is the name of a column, not a credential."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_SECRET = re.compile(
    r"\w*(passw(or)?ds?|passphrase|passcode|secrets?|credentials?|(api|access|secret|private)key)"
    r"|pwd|creds?|o?auth|authorization|bearer|cookies?|jwt|webhook"
)
_MIXED_KEY = re.compile(r"(?=.*[A-Z])(?=.*[a-z])(?=.*\d)[^\s_]{8,}")
_HEX_KEY = re.compile(r"\w{0,10}?[0-9a-f]{32,}(-\w{1,6})?")
_SECRET_AT_THE_END = ("pw", "pass", "login", "sas", "pat", "sig", "signature", "pin")
_KINDS_OF_KEY = {
    *("api", "access", "account", "private", "license", "licence", "encryption", "signing"),
    *("subscription", "app", "master", "ssh", "aws", "shared", "consumer", "service", "client"),
}
_OTHER_MEANINGS = {
    "token": {"eos", "bos", "pad", "unk", "sep", "cls", "mask", "max", "min", "per", "by", "n"},
    "pass": {"first", "second", "single", "one", "two", "multi", "forward", "backward", "n", "num"}
    | {"high", "low", "band"},
}
"""The words after which these are no credentials."""
_ABOUT_IT = {
    *("file", "path", "dir", "name", "type", "method", "mode", "provider", "mechanism", "scheme"),
    *("count", "counts", "length", "len", "size", "limit", "budget", "ids", "id", "pattern"),
    *("column", "col", "field", "env", "var", "timeout", "ttl", "expiry", "sock", "enabled"),
    *("error", "exception", "py", "level", "dropout", "rate", "policy", "user", "username"),
}
"""A name that ends in one of these says something about a credential, and does not hold it."""
_WAYS_TO_LOG_IN = ("anon", "google_default", "cloud", "browser", "cache")
"""What gcsfs takes as `token`, in place of one."""


@lru_cache(4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def looks_secret(name: str) -> bool:
    """True of `db_password`, `HF_TOKEN` and `apiKey`; not of `tokenizer`, `max_tokens` or `key`."""
    words = _words(name)
    if not words or name in ("PWD", "OLDPWD") or words[-1] in _ABOUT_IT:
        return False
    for place, word in enumerate(words):
        before = words[place - 1] if place else ""
        if before in _OTHER_MEANINGS.get(word, ()):
            continue
        if _SECRET.fullmatch(word) or word.endswith("token"):
            return True
        if word in ("key", "keys", "tokens") and before in _KINDS_OF_KEY:
            return True
        if word in _SECRET_AT_THE_END and place == len(words) - 1:
            return True
    return False


def is_hex_key(value: object) -> bool:
    """Only a whole value can be told from a file or a task that is named after a hash."""
    return isinstance(value, str) and len(value) < 200 and bool(_HEX_KEY.fullmatch(value))


def holds_secret(name: str, value: object) -> bool:
    """A switch holds none. Under any other name that ends in `key`, it takes a key's looks."""
    if value is None or isinstance(value, bool) or value in ("", [], {}, *_WAYS_TO_LOG_IN):
        return False
    if is_hex_key(value):
        return True
    if (
        _words(name)[-1:] == ("key",)
        and isinstance(value, str)
        and (len(value) >= KEY_CHARACTERS or _MIXED_KEY.fullmatch(value))
    ):
        column = re.fullmatch(r"[a-z_ ,.]+\d{0,4}|([A-Z][a-z]+)+", value)
        if not (column or re.search(r"\.[a-z]{2,8}$", value)):  # Or a file, or an object on S3.
            return True
    return looks_secret(name)
