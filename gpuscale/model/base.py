"""The base of every record."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, and the same in Python as in JSON."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, serialize_by_alias=True)


class Settings(Record):
    """A record that users type, so unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
