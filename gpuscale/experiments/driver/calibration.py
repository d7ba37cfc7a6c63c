"""Inside the driver process: takes the measurements that `calibrate` asks for."""

from itertools import permutations
from typing import Any

from distributed import wait

from gpuscale.analysis.evidence.transport import transport_used
from gpuscale.experiments.driver.runner import TrialRunner
from gpuscale.experiments.gauge_sizes import GaugeSizes
from gpuscale.model.hardware import Link
from gpuscale.probes import gauges
from gpuscale.recording.recorder import Recorder


class Calibration:
    def __init__(self, runner: TrialRunner) -> None:
        self.runner = runner

    def measure_links(self, nbytes: int) -> tuple[list[Link], list[str]]:
        """Move arrays between each pair of workers, one at a time, as Dask moves a task's inputs."""
        client, request = self.runner.client, self.runner.request
        assert request is not None
        # A named GPU's worker is found by its name, so that pairs are numbered as in the topology.
        names = {name: at for at, name in client.run(gauges.worker_name).items()}
        workers = [
            names[name] for name in sorted(names, key=lambda name: (len(str(name)), str(name)))
        ]
        labels = sorted(map(int, request.devices)) if "".join(request.devices).isdigit() else None
        links, warnings = [], []
        for source, target in permutations(range(len(workers)), 2):
            with Recorder(client) as recorder:
                for size in (8, nbytes) * gauges.TRIES:
                    data = client.submit(
                        gauges.payload, request.device, size, workers=[workers[source]], pure=False
                    )
                    wait(data)
                    client.submit(
                        gauges.receive, data, workers=[workers[target]], pure=False
                    ).result()
            assert recorder.trace is not None
            moved = recorder.trace["transfers"]
            seconds, large = moved["stop"] - moved["start"], moved["nbytes"] > 1000
            used, warning = transport_used(recorder.trace, request.transport, request.spec.ucx)
            pair = (labels[source], labels[target]) if labels else (source, target)
            if warning:
                warnings.append(f"{request.transport} {pair[0]} to {pair[1]} ({used}): {warning}")
            links.append(
                Link(
                    transport=request.transport,
                    source=pair[0],
                    target=pair[1],
                    bytes_per_second=nbytes / seconds[large].min(),
                    latency_seconds=seconds[~large].min(),
                    message_bytes=nbytes,
                )
            )
        return links, warnings

    def measure_worker(self, folder: str, sizes: GaugeSizes) -> dict[str, Any]:
        assert self.runner.request is not None
        device, nbytes = self.runner.request.device, sizes.message

        def on_worker(function: Any, *arguments: Any) -> Any:
            return self.runner.client.submit(function, *arguments, pure=False).result()

        cold, warm = on_worker(gauges.storage_rates, folder, 4 * nbytes)
        return {
            "storage_cold_bytes_per_second": cold,
            "storage_warm_bytes_per_second": warm,
            "memory_bytes_per_second": on_worker(gauges.memory_rate, device, sizes.memory_copy),
            "matmul_flops_per_second": on_worker(gauges.matmul_rates, device, sizes.matmul_side),
            "copy_bytes_per_second": on_worker(gauges.copy_rates, nbytes)
            if device == "gpu"
            else {},
        }
