"""A client on exactly the workers asked for, whichever kind of cluster provides them."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from distributed import Client, WorkerPlugin

from gpuscale.capture.probes import ship_by_value
from gpuscale.capture.probes.scheduler_probe import Confinement
from gpuscale.core.errors import GpuscaleError
from gpuscale.core.spec import Spec
from gpuscale.run.clusters.foreign import existing_client, fixed_size, named_cluster
from gpuscale.run.clusters.hangs import prepare_for_hangs
from gpuscale.run.clusters.local import local_cluster
from gpuscale.run.clusters.request import ClusterRequest


class _Prepared(WorkerPlugin):
    """For spawned workers. The fork server prepares its own."""

    def setup(self, worker: Any) -> None:
        prepare_for_hangs()


def confine(client: Any, spec: Spec, workers: list[str]) -> None:
    """On a cluster that has other workers, or may get some, keep this client's tasks on these."""
    if not spec.cluster.local and (
        len(client.nthreads()) > len(workers) or spec.cluster.class_path
    ):
        name = f"gpuscale-confinement-{uuid.uuid4().hex}"
        client.register_plugin(Confinement(name, client.id, set(workers)), name=name)


@contextlib.contextmanager
def connect(
    request: ClusterRequest, scratch: Path, default: bool = True
) -> Iterator[tuple[Any, list[str]]]:
    """Yields a client and the workers to use. An existing cluster is left running, unchanged.

    The client of a cluster that is started here becomes Dask's default only if `default` is set.
    """
    spec, wanted, size = request.spec, request.workers, None
    ship_by_value()
    with contextlib.ExitStack() as stack:
        if spec.cluster.existing:
            client = stack.enter_context(existing_client(spec))
        else:
            cluster = stack.enter_context(
                local_cluster(request, scratch) if spec.cluster.local else named_cluster(spec)
            )
            client = stack.enter_context(Client(cluster, set_as_default=default))
            if spec.cluster.local and request.device == "gpu":
                client.register_plugin(_Prepared(), name="gpuscale-prepared")
            size = fixed_size(cluster)
            if not spec.cluster.local and size is None and len(client.nthreads()) < wanted:
                cluster.scale(wanted)
        # A LocalCUDACluster can come up with no workers and no exception.
        with contextlib.suppress(TimeoutError):
            timeout = spec.cluster.start_timeout if spec.cluster.class_path else 10
            client.wait_for_workers(size or wanted, timeout=timeout)
        joined = sorted(client.nthreads())
        if len(joined) < wanted:
            raise GpuscaleError(f"Only {len(joined)} of {wanted} workers joined the cluster.")
        confine(client, spec, joined[:wanted])
        yield client, joined[:wanted]
