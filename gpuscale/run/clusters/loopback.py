"""Keeps Dask's UCX listeners off the network. Whoever can connect to one can run code.

ucxx binds them to every interface, whatever host is asked for. So each is tied to the loopback
device as soon as it listens, which needs no root on Linux 5.7 and later.
"""

import functools
import ipaddress
import os
import socket
from typing import Any

import psutil

DEVICE = "lo"
VARIABLES = {"UCX_NET_DEVICES": DEVICE, "UCX_SOCKADDR_TLS_PRIORITY": "tcp"}
"""For UCX's own data ports, and so that it listens through no RDMA device."""
PRELOAD = "import gpuscale.run.clusters.loopback as loopback; loopback.confine_listeners()"
"""Dask runs a worker's preload when it makes the worker, before that listens."""


def _tie(listening: socket.socket) -> None:
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, DEVICE.encode())


def why_not_confined(infiniband: bool) -> str | None:
    """Why UCX would be open to the network here, if it would."""
    why = "InfiniBand needs UCX to use the network" if infiniband else None
    try:
        with socket.socket() as probe:
            _tie(probe)
    except (OSError, AttributeError):
        why = "This system cannot keep UCX's ports on loopback"
    return why and (
        f"{why}, and whoever reaches those ports can run code. Behind a firewall, give --expose-ucx."
    )


def confine(port: int) -> None:
    """Also cuts off whoever has connected from elsewhere since the port opened."""
    process, tied = psutil.Process(), False
    connections = getattr(process, "net_connections", None) or process.connections
    for state in (psutil.CONN_LISTEN, psutil.CONN_ESTABLISHED):
        for each in connections("tcp"):
            if (each.laddr.port, each.status) == (port, state):
                with socket.socket(fileno=os.dup(each.fd)) as found:
                    if not each.raddr:
                        _tie(found)
                        tied = True
                    elif not ipaddress.ip_address(each.raddr.ip).is_loopback:
                        found.shutdown(socket.SHUT_RDWR)
    if not tied:
        raise OSError(f"UCX's port {port} could not be kept on loopback. See --expose-ucx.")


@functools.cache
def confine_listeners() -> None:
    """Those that this process starts from now on. One that cannot be confined is closed."""
    from distributed_ucxx.ucxx import UCXXListener

    os.environ.update(VARIABLES)
    start = UCXXListener.start

    async def confined(listener: Any) -> None:
        await start(listener)
        try:
            confine(listener.port)
        except BaseException:
            listener.stop()
            raise

    UCXXListener.start = confined
