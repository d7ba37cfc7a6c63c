"""A sweep's settings, from a config file with flags laid over it."""

import copy
import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuscale.config.settings import merged, read_mapping, validated
from gpuscale.core.errors import InputError
from gpuscale.core.files.places import find_shipped
from gpuscale.core.spec import Spec


def _located(value: Any, folder: Path) -> Any:
    """A path made absolute: from `folder` if it is there, else from the working directory."""
    if isinstance(value, list | tuple):
        return [_located(each, folder) for each in value]
    if not isinstance(value, str | os.PathLike) or "://" in str(value) or not str(value):
        return value
    path = os.path.expanduser(value)
    candidates = [folder / path, folder / path.replace("\\", "/"), Path(path.replace("\\", "/"))]
    found = (each for each in candidates if os.path.exists(each) or glob.glob(str(each)))
    return os.path.abspath(next(found, path))


def _located_name(value: Any, folder: Path) -> Any:
    """The same for a workload or recipe, which may be a bare name instead."""
    if isinstance(value, list | tuple):
        return [_located_name(each, folder) for each in value]
    if not isinstance(value, str):
        return value
    file, _, function = value.rpartition(":")
    if file.endswith(".py"):
        return f"{_located(file, folder)}:{function}"
    if "," in value and ":" not in value:
        return [_located_name(each.strip(), folder) for each in value.split(",")]
    return _located(value, folder) if value.endswith((".yaml", ".yml")) else value


def _with_absolute_paths(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    result = {key: copy.copy(value) for key, value in values.items()}
    for key in {"workload", "dataset"} & set(result):
        names = _located_name(result[key], folder)
        if isinstance(names, list):
            names = [n for each in names for n in (each if isinstance(each, list) else [each])]
        result[key] = names
    for key in {"data", "script"} & set(result):
        given, result[key] = result[key], _located(result[key], folder)
        bare = isinstance(given, str) and re.fullmatch(r"[\w-]+", given)
        if key == "script" and bare and not os.path.isfile(result[key]):  # A console script.
            result[key] = given
    if isinstance(result.get("setup"), str) and ".py:" in result["setup"]:
        result["setup"] = _located_name(result["setup"], folder)
    if isinstance(result.get("out"), os.PathLike):
        result["out"] = os.fspath(result["out"])
    for section, key in (("cluster", "scheduler_file"), ("criteria", "baseline")):
        if isinstance(result.get(section), dict) and key in result[section]:
            result[section][key] = _located(result[section][key], folder)
    if isinstance(cluster := result.get("cluster"), dict) and isinstance(cluster.get("tls"), dict):
        cluster["tls"] = {key: _located(file, folder) for key, file in cluster["tls"].items()}
    return result


def read_config(config: str | Path | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a config, given by path or shipped name, under the overrides."""
    values: dict[str, Any] = {}
    if config is not None:
        if re.search(r"\.py(:\w+)?$", str(config)):
            job = str(config) if ":" in Path(config).name else f"{config}:FUNCTION"
            whole = f", or as --script {config}" * (job != str(config))
            raise InputError(f"{config} is a job, not a config. Give it as --workload {job}{whole}")
        if str(config).isdigit():
            raise InputError(f"There is no config {config}. Write lists with commas: --workers 1,2")
        path = find_shipped(config, "configs", "config")
        typed = {k: v for k, v in read_mapping(path, "config").items() if v is not None}
        values = _with_absolute_paths(typed, path.parent)
    return merged(values, _with_absolute_paths(overrides, Path.cwd()))


def load_spec(config: str | Path | None, overrides: Mapping[str, Any]) -> Spec:
    return validated(Spec, read_config(config, overrides), str(config or "Settings"))
