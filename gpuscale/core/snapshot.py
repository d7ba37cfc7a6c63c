"""Recipes for generated data, and manifests of fixed data."""

import hashlib
from typing import Annotated, Literal

from pydantic import Field, model_validator

from gpuscale.core.base import Record, Settings
from gpuscale.core.spec import Count

MANIFEST_FORMAT = 1
TABLE_COLUMNS = ("id", "key", "ref", "x", "y")
Compression = Literal["none", "snappy", "zstd", "gzip", "lz4", "brotli"]


class Recipe(Settings):
    """A `table` has id, key, ref, x and y. A `matrix` is one row-major column, `value`."""

    kind: Literal["table", "matrix"] = "table"
    rows: Count
    columns: Count = 64
    files: Annotated[Count, Field(le=1_000_000)] = 32
    row_groups: Count = 1
    compression: Compression = "snappy"
    keys: Count = 1000
    skew: Annotated[float, Field(ge=0, lt=1)] = 0.0
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _divisible(self) -> "Recipe":
        if self.files * self.row_groups > self.rows:
            raise ValueError(
                f"{self.rows} rows cannot fill {self.files} files of {self.row_groups} row groups"
            )
        if self.kind == "matrix" and self.rows % self.files:
            raise ValueError(f"rows ({self.rows}) should be a multiple of files ({self.files})")
        return self

    @property
    def row_bytes(self) -> int:
        """Decoded."""
        return 8 * (len(TABLE_COLUMNS) if self.kind == "table" else self.columns)

    @property
    def shape(self) -> str:
        """`table`, `square` or `tall`: what a workload can ask for."""
        if self.kind == "table":
            return "table"
        return "square" if self.rows == self.columns else "tall"


class DataFile(Record):
    path: str
    bytes: int
    sha256: str
    rows: int
    row_groups: int
    uncompressed_bytes: int


class Manifest(Record):
    """File paths are relative to `root`. `source` is the file, folder or glob that was pinned."""

    format: int = MANIFEST_FORMAT
    source: str
    root: str
    files: tuple[DataFile, ...]
    others: tuple[str, ...] = ()
    """Files beside the data that are not Parquet, or are empty."""
    other_files: tuple[DataFile, ...] = ()
    """Their sizes and hashes. An older manifest has none, and only knows that they were there."""
    columns: tuple[str, ...]
    """Empty if the data is not Parquet at all."""
    recipe: Recipe | None = None
    copies: int = 1
    """How many times the recipe's rows and files were repeated, for weak scaling."""

    @property
    def digest(self) -> str:
        """Identifies the content, wherever it lies."""
        listing = "".join(f"{file.path}\0{file.sha256}\n" for file in self.files)
        return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()


class DataInfo(Record):
    """What a run remembers of a snapshot."""

    source: str
    digest: str
    files: int
    row_groups: int
    rows: int
    bytes: int
    uncompressed_bytes: int

    @classmethod
    def of(cls, manifest: Manifest, files: int | None = None) -> "DataInfo":
        used = manifest.files[:files]
        return cls(
            source=manifest.source,
            digest=manifest.digest,
            files=len(used),
            row_groups=sum(file.row_groups for file in used),
            rows=sum(file.rows for file in used),
            bytes=sum(file.bytes for file in used),
            uncompressed_bytes=sum(file.uncompressed_bytes for file in used),
        )


class SnapshotSummary(DataInfo):
    """What a `snapshot` command reports. `problems` is None unless it verified."""

    manifest: str | None = None
    problems: tuple[str, ...] | None = None


class Layout(Settings):
    """One way to store rows. With `partition_by`, each value gets a hive folder."""

    files: Annotated[Count, Field(le=1_000_000)] = 32
    row_group_rows: Count = 1_000_000
    compression: Compression = "snappy"
    partition_by: str | None = None
