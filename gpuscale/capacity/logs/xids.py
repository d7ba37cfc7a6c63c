"""What each Xid error means, and what to do about it.

The facts are those of NVIDIA's catalogue (docs.nvidia.com/deploy/xid-errors) of October 2025, which
covers Ampere and later cards, as leptonai/gpud stores it.
"""

import re
from enum import Enum

HARMLESS = re.compile(r"Non-?fatal|to 0x0 \(None\)")
"""In the driver's text, these say that an error which can be a fault was none."""


class Action(Enum):
    """The catalogue's first step. Each says whether the machine, not a job, needs attention."""

    NOTHING = False, "Nothing is needed now. If it keeps coming, tell the provider."
    RESTART_JOB = False, "Start the job again. If it comes back, tell the provider."
    DEBUG_JOB = (
        False,
        "The job is the usual cause: run it again under compute-sanitizer. If sound jobs get it "
        "too, on this GPU alone, have the card tested with dcgmi diag.",
    )
    FOLLOWS = False, "It follows another error or a killed job. Act on the Xid before it, if any."
    RESET = (
        True,
        "Stop the GPU's jobs and reset it with nvidia-smi --gpu-reset, or reboot. If it comes "
        "back, ask for another machine.",
    )
    MEMORY = (
        True,
        "Distrust what the GPU computed then. Stop its jobs and reset it, so that the bad memory "
        "is taken out of use. If it comes back, ask for another machine.",
    )
    LINK = True, "Reset the machine's GPUs, or reboot. If it comes back, have the links checked."
    REBOOT = True, "Reboot the machine. If it comes back, ask for another."
    CABLES = True, "Have the card's power cables checked, or ask for another machine."
    UPDATE = True, "Bring the host's and the guest's drivers to versions that go together."
    RECOVER = True, "Take the recovery step that the driver's message names."
    SUPPORT = True, "Send the output of nvidia-bug-report.sh to the provider."
    UNKNOWN = False, "Look it up at docs.nvidia.com/deploy/xid-errors."


_CATALOGUE: list[tuple[tuple[int, ...], str, Action]] = [
    ((8,), "The GPU stopped working on a job's commands", Action.RESTART_JOB),
    ((11, 25, 32, 80), "The GPU was sent an invalid or corrupt command stream", Action.DEBUG_JOB),
    ((13,), "A kernel raised an exception, as an out-of-range access does", Action.DEBUG_JOB),
    ((31,), "A kernel touched an address that is not mapped", Action.DEBUG_JOB),
    ((37, 38), "The driver's firmware met an unknown request or timed out", Action.NOTHING),
    ((39, 40, 41, 70, 71, 72, 75, 76, 77, 85), "A copy engine failed", Action.RESTART_JOB),
    (tuple(range(126, 136)), "A copy engine failed", Action.RESTART_JOB),
    ((43,), "A job was stopped by its own fault, and the GPU is still sound", Action.NOTHING),
    ((44,), "The graphics engine faulted while it switched between jobs", Action.NOTHING),
    ((45,), "The driver cleared away a job's work", Action.FOLLOWS),
    ((46, 158), "The GPU timed out and stopped working", Action.RESET),
    ((48,), "The GPU's memory had a double-bit error, which ECC cannot correct", Action.MEMORY),
    ((54,), "The card's extra power cable is not connected", Action.CABLES),
    ((60,), "The video processor raised an exception", Action.RESTART_JOB),
    ((62, 169), "One of the GPU's microcontrollers halted", Action.RESET),
    (
        (63,),
        "A bad row or page of memory was marked, to be replaced at the next reset",
        Action.NOTHING,
    ),
    ((64,), "A bad row or page of memory could not be replaced", Action.MEMORY),
    ((66, 67), "The driver made an access that is not allowed", Action.NOTHING),
    ((68, 83, 84, 88, 89, 96, 97, 98), "A video decoder failed", Action.RESTART_JOB),
    ((69,), "The graphics engine refused a command", Action.DEBUG_JOB),
    ((74, *range(144, 151), 155), "An NVLink connection had an error", Action.LINK),
    ((78,), "A virtual GPU could not start", Action.UPDATE),
    ((79,), "The GPU has fallen off the PCIe bus, and the driver cannot reach it", Action.REBOOT),
    ((82, *range(99, 106)), "A JPEG decoder failed", Action.RESTART_JOB),
    ((86, 139), "An optical flow engine failed", Action.RESTART_JOB),
    ((92,), "ECC is correcting single-bit memory errors at a high rate", Action.NOTHING),
    ((93,), "The card's own settings memory has been written too often", Action.NOTHING),
    ((94,), "An uncorrectable memory error was confined to one job", Action.RESTART_JOB),
    ((95,), "An uncorrectable memory error may have reached every job on the GPU", Action.MEMORY),
    ((106, 107), "The management bus sent a test message", Action.NOTHING),
    ((109,), "The GPU timed out while it switched between jobs", Action.RESET),
    ((110,), "The GPU reported a security fault", Action.RESET),
    ((119,), "The GPU's system processor (GSP) did not answer the driver in time", Action.RESET),
    ((120,), "The GPU's system processor (GSP) had an error", Action.RESET),
    ((121,), "The link between the GPU and a Grace CPU had an error", Action.NOTHING),
    ((136,), "An NVLink connection could not be brought up", Action.LINK),
    ((137,), "An access over NVLink lacked the privilege for it", Action.NOTHING),
    ((140,), "The GPU could not recover from an uncorrectable memory error", Action.MEMORY),
    ((141,), "CUDA's fast path had an error", Action.NOTHING),
    ((142,), "A video encoder failed", Action.SUPPORT),
    ((143,), "The GPU could not be initialised", Action.RESET),
    ((151,), "A confidential virtual machine could not change its keys", Action.REBOOT),
    ((152, 153), "The deep learning accelerator faulted or timed out", Action.NOTHING),
    ((154,), "The driver changed the recovery that this GPU needs", Action.RECOVER),
    ((156,), "A faulty part of the GPU was taken out of use", Action.RESET),
    ((157, 161), "A faulty part of the GPU could not be taken out of use", Action.NOTHING),
    ((159,), "The link between the GPU and a Grace CPU refused a request", Action.FOLLOWS),
    ((160,), "A memory channel was marked to be taken out of use", Action.NOTHING),
    # For the rest the catalogue gives no step, so these are ours.
    ((162, 163, 164, 165), "Power smoothing changed its state, or is wearing out", Action.NOTHING),
    ((166, 170), "NVLink had an error in confidential computing mode", Action.SUPPORT),
    ((167,), "The PCIe link had a fatal timeout", Action.SUPPORT),
    ((168,), "Memory errors have left the GPU with less memory", Action.SUPPORT),
    ((171, 172), "The GPU's memory had an error that ECC cannot correct", Action.MEMORY),
]
XIDS = {code: (meaning, action) for codes, meaning, action in _CATALOGUE for code in codes}


def described(code: int, text: str | None) -> dict[str, object]:
    """Its `meaning` and `action`, and whether it is a `fault`. `text` is the driver's."""
    meaning, action = XIDS.get(
        code, ("The catalogue of current cards lacks this code", Action.UNKNOWN)
    )
    fault, step = (Action.NOTHING if text and HARMLESS.search(text) else action).value
    return {"meaning": f"{meaning}.", "action": step, "fault": fault}
