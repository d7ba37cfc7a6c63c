"""What a log can say of a GPU, what each format calls it, and how a cell of it is read."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

UNKNOWN, UNREADABLE = math.nan, -math.inf
_NOT_GIVEN = re.compile(r"\[.*\]|-*|n/?a|nan|on|off|not supported|unknown error|err!")
_NUMBER = re.compile(r"(\d[\d.,' ]*(?:e[-+]?\d+)?) ?(.*)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,' ]\d{3})+")
_BLANKS = (2**31 - 16, 2**47, 2**63 - 16)
"""DCGM writes one of the 16 values from each of these on for a reading that it does not have."""
_SWITCH = dict.fromkeys(("active", "enabled", "yes", "true"), 1.0)
_SWITCH |= dict.fromkeys(("not active", "disabled", "no", "false"), 0.0)


def _number(
    text: str, unit: str = "", factor: float = 1, most: float = 1e15, whole: bool = False
) -> float:
    if not (found := _NUMBER.fullmatch(text)) or not re.fullmatch(f"({unit})?", found[2]):
        return UNREADABLE
    digits = found[1].strip()
    grouped = whole and _THOUSANDS.fullmatch(digits)
    try:
        value = float(re.sub(r"\D", "", digits) if grouped else digits.replace(",", "."))
    except ValueError:
        return UNREADABLE
    if any(0 <= value - blank < 16 for blank in map(float, _BLANKS)):
        return UNKNOWN
    return value * factor if value <= most else UNREADABLE


def _above_zero(text: str, unit: str, most: float) -> float:
    """DCGM gives 0 for a sensor that the card lacks."""
    return _number(text, unit, most=most) or UNKNOWN


def _switch(text: str) -> float:
    return _SWITCH[text] if text in _SWITCH else min(_number(text), 1)


def _bits(text: str) -> float:
    return _number(str(int(text, 16)) if re.fullmatch("0x[0-9a-f]{1,16}", text) else text)


_count = partial(_number, whole=True)
_percent = partial(_number, unit="%", factor=0.01, most=100)
_mebibytes = partial(_number, unit="mi?b", factor=2**20, whole=True)
_celsius = partial(_above_zero, unit="°?c", most=255)
_watts = partial(_number, unit="w", most=1e4)
_megahertz = partial(_number, unit="mhz", most=1e5, whole=True)
_lanes = partial(_above_zero, unit="x", most=32)
_megabytes = partial(_number, factor=1e6, whole=True)
_ratio = partial(_number, most=1)
_hertz = partial(_number, factor=1e-6, most=1e11)
_total = partial(_number, unit="[nu]s", most=2**63)


class Field(NamedTuple):
    """The names are patterns, in lower case."""

    parse: Callable[[str], float]
    query: str = ""
    """For `nvidia-smi --query-gpu`."""
    dmon: str = ""
    """For `nvidia-smi dmon` and `dcgmi dmon`."""
    exporter: str = ""
    """For dcgm-exporter, after its prefix. Release 4.9 renamed most, and put the unit in the name."""
    dcgmi: str = ""
    """For `dcgmi dmon`, where `nvidia-smi dmon` has another meaning for the name."""

    def read(self, cell: str) -> float:
        text = cell[:80].strip().lower()
        return UNKNOWN if _NOT_GIVEN.fullmatch(text) else self.parse(text)


_REASON = r"clocks_(throttle|event)_reasons\."
_COUNTER = r"clocks_event_reasons_counters\."
_EVENT = "clocks_event_reason_"
FIELDS = {
    "utilization": Field(_percent, r"utilization\.gpu", "sm|gputl", "gpu_util(ization)?"),
    "utilization_ratio": Field(_ratio, exporter="gpu_util_ratio"),
    "engine_active": Field(_ratio, "", "gract", "gr_engine_(active|util_ratio)"),
    "memory_utilization": Field(
        _percent, r"utilization\.memory", "mem|mcutl", "mem_copy_util(ization)?"
    ),
    "memory_utilization_ratio": Field(_ratio, exporter="memory_util_ratio"),
    "memory_used": Field(_mebibytes, r"memory\.used", "fb|fbusd", "fb_used"),
    "memory_free": Field(_mebibytes, r"memory\.free", "fbfre", "fb_free"),
    "memory_reserved": Field(_mebibytes, r"memory\.reserved", "fbrsv", "fb_reserved"),
    "memory_total": Field(_mebibytes, r"memory\.total", "fbttl", "fb_total"),
    "memory_used_bytes": Field(_number, exporter="fb_used_bytes"),
    "memory_free_bytes": Field(_number, exporter="fb_free_bytes"),
    "memory_reserved_bytes": Field(_number, exporter="fb_reserved_bytes"),
    "memory_total_bytes": Field(_number, exporter="fb_capacity_bytes"),
    "temperature": Field(_celsius, r"temperature\.gpu", "g?temp|tmptr", "gpu_temp(_celsius)?"),
    "memory_temperature": Field(
        _celsius, r"temperature\.memory", "mtemp|mmtmp", "memory_temp(_celsius)?"
    ),
    "power": Field(
        _watts, r"power\.draw(\.average|\.instant)?", "pwr|power", "power_usage|board_power_watts"
    ),
    "power_limit": Field(
        _watts,
        r"(enforced\.)?power\.limit",
        "pmlmt|eplmt",
        "(power_mgmt|enforced_power)_limit|board_power_limit_(requested|enforced)_watts",
    ),
    "sm_clock": Field(_megahertz, r"clocks\.(current\.)?sm", "pclk|smclk", "sm_clock"),
    "memory_clock": Field(
        _megahertz, r"clocks\.(current\.)?mem(ory)?", "mclk|mmclk", "mem(ory)?_clock"
    ),
    "sm_clock_hertz": Field(_hertz, exporter="sm_clock_hertz"),
    "memory_clock_hertz": Field(_hertz, exporter="memory_clock_hertz"),
    "throttle": Field(_bits, _REASON + "active", "dvcctr", "clocks?_(throttle|event)_reasons"),
    "power_cap": Field(_switch, _REASON + "sw_power_cap", "pviol", "event_power_cap"),
    "hardware_slowdown": Field(_switch, _REASON + "hw_slowdown", "", "event_hw_slowdown"),
    "driver_heat_slowdown": Field(
        _switch, _REASON + "sw_thermal_slowdown", "tviol", "event_sw_thermal"
    ),
    "hardware_heat_slowdown": Field(
        _switch, _REASON + "hw_thermal_slowdown", "", "event_hw_thermal"
    ),
    "power_brake": Field(_switch, _REASON + "hw_power_brake_slowdown", "", "event_hw_power_brake"),
    "power_cap_time": Field(
        _total,
        _COUNTER + "sw_power_cap",
        exporter="power_violation|gpu_power_throttle_seconds_total",
        dcgmi="pviol",
    ),
    "heat_time": Field(
        _total, exporter="thermal_violation|gpu_thermal_throttle_seconds_total", dcgmi="tviol"
    ),
    "driver_heat_time": Field(
        _total, _COUNTER + "sw_thermal_slowdown", "clkswthns", _EVENT + "sw_therm_slowdown_ns"
    ),
    "hardware_heat_time": Field(
        _total, _COUNTER + "hw_thermal_slowdown", "clkhwthns", _EVENT + "hw_therm_slowdown_ns"
    ),
    "power_brake_time": Field(
        _total,
        _COUNTER + "hw_power_brake_slowdown",
        "clkepbsns",
        _EVENT + "hw_power_brake_slowdown_ns",
    ),
    "ecc_uncorrected": Field(
        _count,
        r"ecc\.errors\.uncorrected\.volatile\.total",
        "dbecc|edvtl",
        "ecc_dbe_vol(atile)?_total",
    ),
    "ecc_corrected": Field(
        _count,
        r"ecc\.errors\.corrected\.volatile\.total",
        "sbecc|esvtl",
        "ecc_sbe_vol(atile)?_total",
    ),
    "ecc_lifetime": Field(
        _count, r"ecc\.errors\.uncorrected\.aggregate\.total", "edatl", "ecc_dbe_agg(regate)?_total"
    ),
    "rows_replaced": Field(
        _count,
        r"remapped_rows\.uncorrectable",
        "urmps",
        "uncorrectable_remapped_rows|row_remap_uncorrectable_total",
    ),
    "pages_replaced": Field(
        _count,
        r"retired_pages\.(double_bit\.count|dbe)",
        "rpdbe",
        "retired(_pages)?_dbe|page_retired_dbe_total",
    ),
    "repair_pending": Field(
        _switch,
        r"(remapped_rows|retired_pages)\.pending",
        "rppen|rrp",
        "row_remap_pending|(page_)?retired(_pages)?_pending",
    ),
    "repair_failed": Field(_switch, r"remapped_rows\.failure", "rrf", "row_remap_fail(ure|ed)"),
    "nvlink_replays": Field(_count, "", "nrelt", "nvlink_replay_error(_count)?_total"),
    "nvlink_recoveries": Field(_count, "", "nrclt", "nvlink_recovery_error(_count)?_total"),
    "nvlink_crc_errors": Field(_count, "", "ndelt", "nvlink_crc_data_error(_count)?_total"),
    "pcie_replays": Field(_total, "", "pci|rpctr", "pcie_replay_(counter|total)"),
    "pcie_width": Field(_lanes, r"pcie\.link\.width\.current", "pcilw", "pcie_link_width"),
    "pcie_max_width": Field(_lanes, r"pcie\.link\.width\.max", "pcimw", "pcie_max_link_width"),
    "pcie_generation": Field(_count, r"pcie\.link\.gen\.(gpu)?current", "pcilg", "pcie_link_gen"),
    "pcie_max_generation": Field(_count, r"pcie\.link\.gen\.max", "pcimg", "pcie_max_link_gen"),
    "pcie_sent": Field(_count, "", "pcitx", "pcie_tx_bytes"),
    "pcie_received": Field(_count, "", "pcirx", "pcie_rx_bytes"),
    "pcie_sent_megabytes": Field(_megabytes, "", "txpci"),
    "pcie_received_megabytes": Field(_megabytes, "", "rxpci"),
    "nvlink_sent": Field(_count, "", "nvltx", "nvlink_tx_bytes"),
    "nvlink_received": Field(_count, "", "nvlrx", "nvlink_rx_bytes"),
    "mig": Field(_switch, r"mig\.mode\.current", "", "mig_mode"),
    "xid": Field(_count, "", "xider", "xid_errors?"),
}
COUNTERS = {"pcie_replays", *(name for name in FIELDS if name.endswith("_time"))}
"""Totals since the driver was loaded, of which only the growth during the log counts."""
THROTTLE_BITS = {
    "power_cap": 4,
    "power_cap_time": 4,
    "hardware_slowdown": 8,
    "heat_time": 32,
    "driver_heat_slowdown": 32,
    "driver_heat_time": 32,
    "hardware_heat_slowdown": 64,
    "hardware_heat_time": 64,
    "power_brake": 128,
    "power_brake_time": 128,
}
STANDS_IN_FOR = {
    "utilization_ratio": "utilization",
    "engine_active": "utilization",
    "memory_utilization_ratio": "memory_utilization",
    "memory_used_bytes": "memory_used",
    "memory_free_bytes": "memory_free",
    "memory_reserved_bytes": "memory_reserved",
    "memory_total_bytes": "memory_total",
    "sm_clock_hertz": "sm_clock",
    "memory_clock_hertz": "memory_clock",
    "pcie_sent_megabytes": "pcie_sent",
    "pcie_received_megabytes": "pcie_received",
    "rows_replaced": "ecc_lifetime",
    "pages_replaced": "ecc_lifetime",
}
"""Of two that stand in for one field, the first is taken."""
NVLINK_ERRORS = ("nvlink_replays", "nvlink_recoveries", "nvlink_crc_errors")


@lru_cache(1024)
def field_named(name: str, *forms: str) -> str | None:
    """`forms` are attributes of a Field, in the order in which they are tried."""
    patterns = ((key, getattr(field, form)) for form in forms for key, field in FIELDS.items())
    return next((key for key, each in patterns if each and re.fullmatch(each, name.lower())), None)
