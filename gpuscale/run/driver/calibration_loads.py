"""How much `calibrate` moves and multiplies: enough that fixed costs do not hide the rates."""

import math
from dataclasses import dataclass

from gpuscale.run.preflight.speeds import Speeds

MESSAGE_SECONDS = 0.025
"""Dask adds a millisecond or two to every transfer."""
KERNEL_SECONDS = 0.005
"""A launch and a wait for the device take some tens of microseconds."""
HOST_MESSAGE = 2**26
"""Through the host, at a gigabyte or two a second, this lasts long enough on any card."""
FAST_FLOPS = 5e12


@dataclass(frozen=True)
class CalibrationLoads:
    message: int = HOST_MESSAGE
    nvlink_message: int = HOST_MESSAGE
    memory_copy: int = 4 * HOST_MESSAGE
    matmul_side: int = 1024

    def message_over(self, transport: str) -> int:
        return self.nvlink_message if transport == "nvlink" else self.message


def loads_for(speeds: Speeds, usable_bytes: int) -> CalibrationLoads:
    """Powers of two, none above a sixteenth of the usable memory."""

    def lasting(seconds: float, rate: float) -> int:
        wanted = math.ceil(math.log2(seconds * rate))
        return max(2 ** min(wanted, int(math.log2(usable_bytes / 16))), HOST_MESSAGE)

    return CalibrationLoads(
        nvlink_message=lasting(MESSAGE_SECONDS, speeds.nvlink),
        memory_copy=lasting(KERNEL_SECONDS, speeds.memory / 2),
        matmul_side=8192 if speeds.flops > FAST_FLOPS and usable_bytes > 2**32 else 4096,
    )
