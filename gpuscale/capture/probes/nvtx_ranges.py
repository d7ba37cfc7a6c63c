"""NVTX ranges, by which Nsight Systems shows trials and tasks."""

import contextlib
from collections.abc import Iterator
from typing import Any


class Ranges:
    """Does nothing unless `wanted`, or without the nvtx package, which RAPIDS installs."""

    def __init__(self, wanted: bool) -> None:
        self.nvtx: Any = None
        if wanted:
            with contextlib.suppress(ImportError):
                import nvtx

                self.nvtx = nvtx

    def begin(self, name: str) -> Any:
        return self.nvtx.start_range(name, domain="gpuscale") if self.nvtx else None

    def end(self, handle: Any) -> None:
        if handle is not None:
            self.nvtx.end_range(handle)

    @contextlib.contextmanager
    def around(self, name: str) -> Iterator[None]:
        handle = self.begin(name)
        try:
            yield
        finally:
            self.end(handle)
