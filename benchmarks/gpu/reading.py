"""What Python spends on CUPTI's records. They are the real package's, so this needs no GPU."""

from collections.abc import Iterator
from types import SimpleNamespace

from cupti import cupti

from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.capture.probes.cupti_activity import Activity
from gpuscale.capture.probes.device_log import DeviceLog

BUFFER, BUFFERS = 100_000, 10


def _buffer() -> list[object]:
    records = []
    for number in range(1, BUFFER + 1):
        launch, kernel = cupti.ActivityAPI(), cupti.ActivityKernel11()
        launch.kind, kernel.kind = cupti.ActivityKind.DRIVER, cupti.ActivityKind.CONCURRENT_KERNEL
        kernel.name = f"_ZN4cudf6detail9kernel_{number % 20:02}IfEEvPT_i"
        for record in (launch, kernel):
            record.correlation_id, record.start = number, number * 10_000
            record.end = record.start + 10_000
        records += [launch, kernel]
    return records


def reading_rows(pairs: int) -> Iterator[tuple[str, ...]]:
    """Against the time for which those kernels would run. CUPTI's own cost comes on top."""
    records = _buffer()

    def read() -> Cost:
        reader = SimpleNamespace(cupti=cupti, log=DeviceLog(), zero=0, host_calls={})
        with timed() as cost:
            for _ in range(BUFFERS):
                Activity._read(reader, records)
                reader.log.settle_if_full()
                reader.zero -= BUFFER * 10_000
        return cost

    running = [Cost(*[BUFFER * BUFFERS * 10e-6] * 2)] * pairs
    what = f"reading {BUFFER * BUFFERS:,} kernels of 10 µs on the host, against their own time"
    yield row(what, rotate({"read": read}, pairs)["read"], running, None)
