"""Serves a live session's metrics to Prometheus."""

import re
from collections.abc import Callable

from gpuscale.core.errors import InputError
from gpuscale.studies.live.results import LiveState


class MetricsServer:
    """It listens at once, so that a busy port is found before a cluster is started."""

    def __init__(self, address: str | int) -> None:
        # Here, to keep a sweep's start short.
        from prometheus_client import start_http_server

        from gpuscale.render.export.metrics import registry_of
        from gpuscale.studies.live.metrics import live_samples

        found = re.fullmatch(r"(?:\[?([\w.:-]*?)\]?:)?(\d{1,5})", str(address).strip())
        if not found or int(found[2]) > 65535:
            raise InputError(f"metrics is {address!r}, but should be a port, or HOST:PORT.")
        host = found[1] or "127.0.0.1"
        self.state: Callable[[], LiveState] | None = None
        registry = registry_of(lambda: live_samples(self.state()) if self.state else ())
        try:
            self.server, _ = start_http_server(int(found[2]), host, registry)
        except OSError as error:
            raise InputError(
                f"Cannot serve metrics on {host}:{found[2]}: {error.strerror}. Give another port."
            ) from None
        self.link = (
            f"http://{f'[{host}]' if ':' in host else host}:{self.server.server_port}/metrics"
        )

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
