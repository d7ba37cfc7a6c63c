"""The bases of every record and vocabulary."""

from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, and the same in Python as in JSON."""

    model_config = ConfigDict(
        frozen=True, populate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class Settings(Record):
    """A record that users type, so unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Term(StrEnum):
    """A word of a fixed vocabulary, written as `NAME = "name in JSON", "what it means"`."""

    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.meaning = value, meaning
        return member
