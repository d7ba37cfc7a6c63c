"""Finds credentials by their names and their forms, and keeps them out of what is stored."""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from gpuscale.privacy.secret_names import holds_secret, is_hex_key, looks_secret

REDACTED = "<redacted>"
SHORTEST = 4
"""Characters. A shorter secret goes where it is named, but is not searched for in other text."""
DISTINCT = 8
"""Characters. A shorter secret is searched for only as a whole word."""
_QUOTED = r"""[bfr]?(?P<quote>\\?['"])(?P<inner>(?:\\.|[^\n]){0,4096}?)(?P=quote)"""
_NAMED = re.compile(
    r"""(?<![\w.-])(?:(?P<name>[\w.-]{1,80})\\?['"]?[ \t]{0,40}[=:](?![=:]|//)[ \t]{0,40}"""
    r"""|(?P<flag>--[\w-]{1,80})(?: |['"], ['"])(?!-))"""
)
_VALUE = re.compile(
    rf"""{_QUOTED}|(?P<group>[(\[{{][^\n)\]}}]{{0,4096}}[)\]}}])"""
    r"""|(?:(?:Bearer|Basic|Token) )?(?P<bare>[^\s&,;}'")]{1,4096})"""
)
_FORMS = re.compile(
    # A password in a URL may hold / and @. A port before a path is none.
    r"""://[^\s/:@'"]{0,200}:(?!\d{2,5}(?:/[^\s@]{0,200}@[\w=-]{0,200}(?![\w.:=-])|[,;)]))"""
    r"""([^\s'"]{1,400})@"""
    r"""|(?<![\w/:.@-])(?!mailto:|to:|from:)[\w.-]{1,64}:([^\s'"/:@]{3,200})@[\w-]{1,64}[.:]\w"""
    r"""|(?:\b(?:thin|oci):|(?<![^\s'"=]))\w{1,64}/([^\s'"/@]{4,200})@(?://|[a-z][\w-]{2,64}[.:]\w)"""
    r"""|(?<![\w/:.@-])\w{1,64}[:/]((?=[^\s@]{0,200}\d)[^\s'"/:@]{7,200})@[A-Za-z]"""
    r"""|https?://([^\s/:@'"]{12,400})@"""
    r"|\b(A[KS]IA[A-Z0-9]{16}|(?:gh[pousr]|github_pat|hf)_\w{20,}|(?:sk|xox[a-z]|glpat)-[\w-]{20,}"
    r"|AIza[\w-]{35}|eyJ[\w-]{10,4096}\.[\w.-]{10,})"
    r"|\bBearer ([\w.~+/=-]{8,})|PRIVATE KEY-----([^-]{20,})"
    r"""|(?i:\b(?:password|secret|identified by) \\?['"])([^'"\\\n]{1,400})"""
    r"""|\bPWD=(?![/~$])(\{[^}\n]{1,400}\}|[^\s;'"]{1,400})"""
    r"""|\b(?:mysql\w*|mariadb\w*|sshpass)\b[^\n;|]{0,400}? -p ?(?!-)([^\s;'"]{1,400})"""
    r"""|(?<!\S)(?:-u|--user)[ =]?\\?['"]?[\w.@-]{1,64}:(?!\d+\b)([^\s'"]{1,400})"""
    r"""|https?://(?:hooks\.[^\s/'"]{1,200}|[^\s'"]{0,200}?(?:webhook|hc-ping)[^\s/'"]{0,80})"""
    r"""/([^\s'"]{1,2000})"""
)
"""Logins in URLs, SQL and commands, webhooks, and keys that their issuers' prefixes give away."""
_TOKEN = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]{20,4096}")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_MIXED = re.compile(
    r"(?=.*[A-Za-z])(?=.*[\d!#$%&@])(?!(?:datetime|timedelta|complex)\d|[\d.]+[A-Za-z]{1,3}$)[^\s/*]{7,}"
)
_FILE = re.compile(r"\.[a-z]{2,8}$")
_QUERY = re.compile(r"""https?://[^\s?'"]{1,2000}\?([^\s'"]+)""")


def _is_random(word: str) -> bool:
    """Names are made of words, and hashes have one case. A key changes between all three kinds."""
    mixed = all(any(map(kind, word)) for kind in (str.isupper, str.islower, str.isdigit))
    return mixed and len(_RUN.findall(word)) > len(word) / 3


def may_be_password(text: object) -> bool:
    """For a value whose place says that it may be one. A number, a size or a path is none."""
    return isinstance(text, str) and bool(_MIXED.fullmatch(text)) and not _FILE.search(text)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    yield from (found.span() for found in _TOKEN.finditer(text) if _is_random(found[0]))
    for found in _FORMS.finditer(text):
        yield found.span(found.lastindex or 0)
    for named in _NAMED.finditer(text):
        name = named["name"] or named["flag"]
        if (name.lower().endswith("key") or looks_secret(name)) and (
            value := _VALUE.match(text, named.end())
        ):
            part = next(each for each in ("inner", "group", "bare") if value[each] is not None)
            switch = value[part] in ("None", "True", "False", "true", "false", "null")
            if not switch and holds_secret(name, value[part]):
                yield value.span(part)


def _without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, stop in sorted(spans):
        if start >= done:
            pieces += [text[done:start], REDACTED]
        done = max(done, stop)
    return "".join([*pieces, text[done:]])


def _secret_flag(flag: Any, value: Any) -> bool:
    if is_hex_key(value):
        return True
    is_flag = isinstance(flag, str) and flag[:1] == "-" and "=" not in flag
    if not is_flag or str(value).startswith("--"):
        return False
    login = flag in ("-u", "--user") and ":" in str(value)
    return login or holds_secret(flag, value) or (flag in ("-p", "-P") and may_be_password(value))


def _named(value: Mapping[Any, Any]) -> Iterator[tuple[Any, str, Any]]:
    """Each key, what names its value, and that. In `{name: TOKEN, value: ...}` another value does."""
    for key, inner in value.items():
        yield key, str(value.get("name", key) if key == "value" else key), inner


def _assigned(argument: Any) -> tuple[str, str] | None:
    """For an argument NAME=SECRET or -pSECRET, whose secret goes to its end, spaces and all."""
    if isinstance(argument, str) and argument[:2] == "-p" and may_be_password(argument[2:]):
        return "-p", argument[2:]
    found = isinstance(argument, str) and re.fullmatch(r"((?:--\w+=)?[\w.-]+)=(.*)", argument, re.S)
    return (f"{found[1]}=", found[2]) if found and holds_secret(found[1], found[2]) else None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(inner)
    elif not isinstance(value, bool | None):
        yield str(value)


def secrets_in(value: Any) -> Iterator[str]:
    """The secrets in a text, a mapping, or a list such as a command's arguments."""
    if isinstance(value, Mapping):
        for _, name, inner in _named(value):
            yield from _leaves(inner) if holds_secret(name, inner) else ()
            yield from secrets_in(inner)
    elif isinstance(value, list | tuple):
        for flag, each in zip((None, *value), value, strict=False):
            yield from _leaves(each) if _secret_flag(flag, each) else (_assigned(each) or ())[1:]
            yield from secrets_in(each)
    elif isinstance(value, str):
        yield from (value[start:stop] for start, stop in _spans(value))


def _spellings(secret: str) -> set[str]:
    """As Python, JSON, HTML and URLs would write it."""
    text = secret.encode(errors="replace").decode()
    quoted = (repr(secret), ascii(secret), json.dumps(secret), repr(text.encode())[1:])
    in_urls = (quote(text), quote(text, safe=""), quote_plus(text), unquote(text))
    return {secret, html.escape(secret), *(each[1:-1] for each in quoted), *in_urls}


class Secrets:
    """Removes credentials: those that it has been told of, wherever they turn up, and all that
    their names or forms give away.

        Secrets({"password": "made-up"}).redact("No login with made-up")
    """

    def __init__(self, *holders: Any) -> None:
        self.known: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        self.add(secret for holder in holders for secret in secrets_in(holder))

    @classmethod
    def here(cls, *holders: Any) -> "Secrets":
        """With those of this process's environment too."""
        secrets = cls(*holders)
        secrets.add(each for each in secrets_in(os.environ) if len(each) > SHORTEST + 1)
        return secrets

    def add(self, secrets: Iterable[str]) -> None:
        self.known |= {each for each in secrets if len(each) >= SHORTEST and each not in REDACTED}
        self.spellings = {spelling for each in self.known for spelling in _spellings(each)}
        choices = (
            re.escape(each) if len(each) >= DISTINCT else rf"(?<![^\W_]){re.escape(each)}(?![^\W_])"
            for each in sorted(self.spellings, key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(choices)) if self.known else None

    def _known_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Two may overlap, and then both must go."""
        start = 0
        while self._pattern and (found := self._pattern.search(text, start)):
            yield found.span()
            start = found.start() + 1

    def distinct(self) -> "Secrets":
        """Without those that are short enough to be ordinary words."""
        secrets = Secrets()
        secrets.add(each for each in self.known if len(each) >= DISTINCT)
        return secrets

    def without_known(self, text: str) -> str:
        """For text such as a page's scripts, which a search by names would break."""
        return _without(text, self._known_in(text))

    def redact(self, value: Any) -> Any:
        """A copy of a text, mapping or list. Any query of a web address goes too: it may be signed."""
        if isinstance(value, dict):
            return {
                key: REDACTED if holds_secret(name, inner) else self.redact(inner)
                for key, name, inner in _named(value)
            }
        if isinstance(value, list | tuple):
            return [
                REDACTED
                if _secret_flag(flag, each)
                else f"{pair[0]}{REDACTED}"
                if (pair := _assigned(each))
                else self.redact(each)
                for flag, each in zip((None, *value), value, strict=False)
            ]
        if not isinstance(value, str):
            return value
        queries = (found.span(1) for found in _QUERY.finditer(value))
        return _without(value, [*_spans(value), *self._known_in(value), *queries])


def redact(value: Any) -> Any:
    """A copy without the secrets that it gives away itself, by their names or forms."""
    return Secrets().redact(value)
