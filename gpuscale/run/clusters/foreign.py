"""Clusters that gpuscale does not define: a class from the config, or one that is running."""

import inspect
import pkgutil
import ssl
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster, Security, SpecCluster

from gpuscale.core.errors import InputError
from gpuscale.core.spec import Spec, TlsFiles
from gpuscale.privacy.secrets import redact
from gpuscale.run.clusters.local import LOOPBACK, dashboard_address, on_loopback

CONNECT_SECONDS = 15
GIVE_CERTIFICATES = (
    "Give the certificates as cluster.tls.ca_file, cluster.tls.cert and cluster.tls.key, or in "
    "Dask's own distributed.comm.tls settings."
)


def scheduler_options(make: Any, options: dict[str, Any], dashboard: str) -> dict[str, Any]:
    """The user's own, with the dashboard on loopback unless they place it."""
    given = options.get("scheduler_options")
    if given is None and (job := getattr(make, "job_cls", None)):
        # dask-jobqueue reads its configured ones only if it is given none.
        section = options.get("config_name") or job.config_name
        given = dask.config.get(f"jobqueue.{section}.scheduler-options", None)
    return {"dashboard_address": dashboard} | (given or {})


def _keep_on_loopback(options: dict[str, Any]) -> None:
    """For dask-jobqueue's local class, all of whose processes are on this machine."""
    if not {"interface", "host"} & {*options, *options["scheduler_options"]}:
        options["scheduler_options"]["host"] = LOOPBACK
        ours = ["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0"]
        options["worker_extra_args"] = [*ours, *options.get("worker_extra_args", ())]


def named_cluster(spec: Spec) -> Any:
    name, options = str(spec.cluster.class_path), dict(spec.cluster.options)
    dashboard = dashboard_address(spec.dashboard)
    try:
        make = pkgutil.resolve_name(name)
        takes = inspect.signature(make).parameters
        if "scheduler_options" in takes:
            options["scheduler_options"] = scheduler_options(make, options, dashboard)
            if make.__module__ == "dask_jobqueue.local":
                _keep_on_loopback(options)
        elif "dashboard_address" in takes or (
            inspect.isclass(make) and issubclass(make, LocalCluster)
        ):
            options.setdefault("dashboard_address", dashboard)
            placed = spec.expose_ucx or {"host", "interface", "ip"} & set(options)
            if str(options.get("protocol")).startswith("ucx") and not placed:
                options = on_loopback(options | {"host": LOOPBACK})
        return make(**options)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"cluster.class is {name!r}: {redact(str(error)).rstrip('.')}. Give an installed class, "
            "such as dask_jobqueue.SLURMCluster, and its arguments in cluster.options."
        ) from None


def fixed_size(cluster: Any) -> int | None:
    """The workers of a cluster that cannot grow: an SSHCluster has just its list of hosts."""
    if isinstance(cluster, SpecCluster) and not cluster.new_spec:
        return sum(getattr(each, "n_workers", 1) for each in cluster.workers.values())
    return None


def _security(files: TlsFiles) -> Any:
    for key, file in files.model_dump(exclude_none=True).items():
        if not Path(file).is_file():
            raise InputError(
                f"cluster.tls.{key} should be a file, and there is none at {file[:80]}."
            )
    security = Security(
        tls_ca_file=files.ca_file,
        tls_client_cert=files.cert,
        tls_client_key=files.key,
        require_encryption=True,
    )
    try:
        security.get_connection_args("client")
    except ssl.SSLError as error:
        raise InputError(
            f"cluster.tls should name a PEM authority, certificate and its key: {error}"
        ) from None
    return security


def existing_client(spec: Spec) -> Any:
    options = spec.cluster
    if options.scheduler_file and not Path(options.scheduler_file).is_file():
        raise InputError(f"There is no scheduler file {options.scheduler_file}.")
    security = _security(options.tls) if options.tls else None
    where = redact(options.address or options.scheduler_file)
    try:
        return Client(
            options.address,
            scheduler_file=options.scheduler_file,
            timeout=CONNECT_SECONDS,
            security=security,
        )
    except TypeError as error:
        if "SSLContext" not in str(error):
            raise
        raise InputError(f"The scheduler at {where} uses TLS. {GIVE_CERTIFICATES}") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {where}: {error}") from None
