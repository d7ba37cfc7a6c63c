"""A client on exactly the workers asked for, whichever kind of cluster provides them."""

import contextlib
import inspect
import pkgutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from distributed import Client, WorkerPlugin

from gpuscale.clusters.hangs import prepare_for_hangs
from gpuscale.clusters.local import dashboard_address, local_cluster
from gpuscale.clusters.request import ClusterRequest
from gpuscale.model.errors import GpuscaleError, InputError
from gpuscale.model.spec import Spec
from gpuscale.onsite import ship_by_value
from gpuscale.onsite.scheduler_probe import Confinement
from gpuscale.store.secrets import redact

CONNECT_SECONDS = 15


class _Prepared(WorkerPlugin):
    """For spawned workers. The fork server prepares its own."""

    def setup(self, worker: Any) -> None:
        prepare_for_hangs()


def _named_cluster(spec: Spec) -> Any:
    name, options = str(spec.cluster.class_path), dict(spec.cluster.options)
    try:
        make = pkgutil.resolve_name(name)
        if "dashboard_address" in inspect.signature(make).parameters:
            options.setdefault("dashboard_address", dashboard_address(spec.dashboard))
        inspect.signature(make).bind(**options)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"cluster.class is {name!r}: {error}. Give an installed class, such as "
            "dask_jobqueue.SLURMCluster, and its arguments in cluster.options."
        ) from None
    return make(**options)


def _existing(spec: Spec) -> Any:
    options = spec.cluster
    if options.scheduler_file and not Path(options.scheduler_file).is_file():
        raise InputError(f"There is no scheduler file {options.scheduler_file}.")
    try:
        return Client(
            options.address, scheduler_file=options.scheduler_file, timeout=CONNECT_SECONDS
        )
    except (OSError, ValueError) as error:
        where = redact(options.address or options.scheduler_file)
        raise InputError(f"No Dask scheduler answers at {where}: {error}") from None


@contextlib.contextmanager
def connect(request: ClusterRequest, scratch: Path) -> Iterator[tuple[Any, list[str]]]:
    """Yields a client and the workers to use. An existing cluster is left running, unchanged."""
    spec, wanted = request.spec, request.workers
    ship_by_value()
    with contextlib.ExitStack() as stack:
        if spec.cluster.existing:
            client = stack.enter_context(_existing(spec))
        else:
            cluster = stack.enter_context(
                local_cluster(
                    spec, request.device, request.transport, wanted, request.devices, scratch
                )
                if spec.cluster.local
                else _named_cluster(spec)
            )
            client = stack.enter_context(Client(cluster))
            if spec.cluster.local and request.device == "gpu":
                client.register_plugin(_Prepared(), name="gpuscale-prepared")
            if not spec.cluster.local and len(client.nthreads()) < wanted:
                cluster.scale(wanted)
        # A LocalCUDACluster can come up with no workers and no exception.
        with contextlib.suppress(TimeoutError):
            patience = spec.cluster.start_timeout if spec.cluster.class_path else 10
            client.wait_for_workers(wanted, timeout=patience)
        joined = sorted(client.nthreads())
        if len(joined) < wanted:
            raise GpuscaleError(f"Only {len(joined)} of {wanted} workers joined the cluster.")
        chosen = joined[:wanted]
        if not spec.cluster.local and (len(joined) > wanted or spec.cluster.class_path):
            name = f"gpuscale-confinement-{uuid.uuid4().hex}"
            client.register_plugin(Confinement(name, client.id, set(chosen)), name=name)
        yield client, chosen
