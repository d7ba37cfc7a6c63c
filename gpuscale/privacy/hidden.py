"""A config as a run stores it: without its secrets, but able to tell when they differ."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from gpuscale.core.errors import InputError
from gpuscale.core.spec import Spec
from gpuscale.privacy.fingerprints import fingerprint
from gpuscale.privacy.secrets import REDACTED, Secrets

_MAY_HOLD_SECRETS = {
    "params": True,
    "script_args": True,
    "before_each": True,
    "data": True,
    "cluster": {"address", "options"},
}


def _exposed(spec: Spec) -> dict[str, Any]:
    return spec.model_dump(mode="json", include=_MAY_HOLD_SECRETS, fallback=repr)  # type: ignore[arg-type]


def secrets_of(spec: Spec) -> Secrets:
    """Those of the config and of the environment."""
    return Secrets.here(_exposed(spec))


def _differing(given: Any, stored: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(given, dict) and isinstance(stored, dict):
        for key in given:
            yield from _differing(given[key], stored[key], f"{path}.{key}".lstrip("."))
    elif given != stored:
        yield path, given


def fingerprints(given: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, str]:
    """By dotted key, for each value that was not stored whole. 1234 and "1234" count as the same."""
    return {
        path: fingerprint(json.dumps(v if isinstance(v, dict | list) else str(v), sort_keys=True))
        for path, v in _differing(given, stored)
    }


def without_secrets(spec: Spec) -> tuple[Spec, dict[str, str]]:
    """The config to store, and the fingerprints of what it hides."""
    given = _exposed(spec)
    secrets = secrets_of(spec)
    # A short password, such as "test", may well be an ordinary word of another value too.
    clean = secrets.distinct().redact(given)
    values = spec.model_dump(mode="json", fallback=repr)
    values |= clean | {"cluster": values["cluster"] | clean["cluster"]}
    return Spec.model_validate(values), fingerprints(given, clean)


def _missing(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _missing(inner, f"{path}.{key}".lstrip("."))
    elif REDACTED in str(value):
        yield path


def require_secrets(spec: Spec, flag: str = "--set") -> None:
    """Raises InputError, and asks for them, if the config came from a run that hid some values."""
    if missing := list(_missing(_exposed(spec))):
        flags = " ".join(f"{flag} {key}=VALUE" for key in missing)
        raise InputError(f"Secrets are not stored, so give these again: {flags}")
