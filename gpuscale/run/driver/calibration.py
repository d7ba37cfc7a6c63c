"""Inside the driver process: takes the measurements that `calibrate` asks for."""

from itertools import permutations
from typing import Any

from distributed import wait

from gpuscale.capture.probes import microbenchmarks as microbenchmarks
from gpuscale.capture.recording.recorder import Recorder
from gpuscale.core.trace import Trace
from gpuscale.run.driver.calibration_loads import CalibrationLoads
from gpuscale.run.driver.runner import TrialRunner


class Calibration:
    def __init__(self, runner: TrialRunner) -> None:
        self.runner = runner

    def record_links(self, nbytes: int) -> dict[tuple[int, int], Trace]:
        """Move arrays between each pair of workers, one at a time, as Dask moves a task's inputs."""
        client, request = self.runner.client, self.runner.request
        assert request is not None
        # A named GPU's worker is found by its name, so that pairs are numbered as in the topology.
        names = {name: at for at, name in client.run(microbenchmarks.worker_name).items()}
        workers = [
            names[name] for name in sorted(names, key=lambda name: (len(str(name)), str(name)))
        ]
        labels = sorted(map(int, request.devices)) if "".join(request.devices).isdigit() else None
        traces = {}
        for source, target in permutations(range(len(workers)), 2):
            with Recorder(client) as recorder:
                for size in (8, nbytes) * microbenchmarks.TRIES:
                    data = client.submit(
                        microbenchmarks.payload,
                        request.device,
                        size,
                        workers=[workers[source]],
                        pure=False,
                    )
                    wait(data)
                    client.submit(
                        microbenchmarks.receive, data, workers=[workers[target]], pure=False
                    ).result()
            assert recorder.trace is not None
            pair = (labels[source], labels[target]) if labels else (source, target)
            traces[pair] = recorder.trace
        return traces

    def measure_worker(self, folder: str, sizes: CalibrationLoads) -> dict[str, Any]:
        assert self.runner.request is not None
        device, nbytes = self.runner.request.device, sizes.message

        def on_worker(function: Any, *arguments: Any) -> Any:
            return self.runner.client.submit(function, *arguments, pure=False).result()

        cold, warm = on_worker(microbenchmarks.storage_rates, folder, 4 * nbytes)
        return {
            "storage_cold_bytes_per_second": cold,
            "storage_warm_bytes_per_second": warm,
            "memory_bytes_per_second": on_worker(
                microbenchmarks.memory_rate, device, sizes.memory_copy
            ),
            "matmul_flops_per_second": on_worker(
                microbenchmarks.matmul_rates, device, sizes.matmul_side
            ),
            "copy_bytes_per_second": on_worker(microbenchmarks.copy_rates, nbytes)
            if device == "gpu"
            else {},
        }
