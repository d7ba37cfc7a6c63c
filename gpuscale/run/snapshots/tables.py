"""Tells apart the tables whose files lie in one folder or tree."""

import posixpath
import re
from collections.abc import Mapping

_PART_OF_A_TABLE = re.compile(r".*=.*|[\d_.T:-]+")
"""A folder named for a hive key's value, a date or a number."""
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev|eval|holdout)(?![a-z])")
_COUNTERS = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|\d+")


def _folder(path: str) -> str:
    """The splits of a data set are kept apart as if each had a folder."""
    *folders, name = path.split("/")
    folders = [part for part in folders if not _PART_OF_A_TABLE.fullmatch(part)]
    split = _SPLIT.search(name)
    return "/".join([*folders, split[1]] if split and split[1] not in folders else folders)


def _stem(path: str) -> str:
    """What the names of one table's files have in common: `part-0007.parquet` gives `part`."""
    return _COUNTERS.sub("", posixpath.basename(path).partition(".")[0]).strip("-_ ")


def _grew(one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether these may be the columns of one table at two times."""
    return one <= other or other <= one or len(one & other) > len(one ^ other)


def tables_in(columns: Mapping[str, frozenset[str]]) -> dict[str, list[str]]:
    """The files of each table, by a relative folder for it. `columns` are those of each file.

    Tables differ in their folders or their columns. Files whose names differ only in numbers may have
    gained or lost some columns, and still be one table.
    """
    alike: dict[tuple[str, frozenset[str]], list[str]] = {}
    for path, names in columns.items():
        alike.setdefault((_folder(path), names), []).append(path)
    by_folder: dict[str, list[tuple[frozenset[str], list[str]]]] = {}
    for (folder, names), paths in sorted(alike.items(), key=lambda item: -len(item[0][1])):
        stems, here = set(map(_stem, paths)), by_folder.setdefault(folder, [])
        same = (
            files for known, files in here if _grew(known, names) and stems & set(map(_stem, files))
        )
        if (files := next(same, None)) is None:
            here.append((names, paths))
        else:
            files += paths
    tables: dict[str, list[str]] = {}
    for folder, here in by_folder.items():
        shared = len(here) > 1 or any(
            other.startswith(f"{folder}/".lstrip("/")) for other in by_folder if other != folder
        )
        for _, paths in here:
            name = posixpath.join(folder, _stem(min(paths)) or "table") if shared else folder
            while name in tables or (shared and name in by_folder):
                name += "_"
            tables[name] = sorted(paths)
    return tables if len(tables) > 1 else {"": sorted(columns)}
