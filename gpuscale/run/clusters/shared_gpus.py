"""A LocalCUDACluster with several workers on each GPU."""

from typing import Any

from dask_cuda import LocalCUDACluster


class SharedGpuCluster(LocalCUDACluster):
    """Dask-CUDA names each worker after its GPU, and so refuses a second one there."""

    def __init__(self, workers_per_gpu: int, **arguments: Any) -> None:
        self.workers_per_gpu = workers_per_gpu
        super().__init__(**arguments)

    def new_worker_spec(self) -> dict[str, Any]:
        gpus: list[Any] = self.cuda_visible_devices  # type: ignore[has-type]
        names = {f"{gpu}-{n}": gpu for gpu in gpus for n in range(self.workers_per_gpu)}
        name = next(name for name in names if name not in self.worker_spec)
        self.cuda_visible_devices = [gpu := names[name]]
        try:
            (spec,) = super().new_worker_spec().values()
        finally:
            self.cuda_visible_devices = gpus
        # As ever, a worker sees its own GPU first and then the others, which CUDA IPC needs.
        visible = [gpu, *(each for each in gpus if each != gpu)]
        spec["options"]["env"]["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, visible))
        return {name: spec}
