"""Made-up logs, in the shapes that NVIDIA's tools print. No figure here is a GPU's."""

import re
from datetime import datetime, timedelta

NAME = "NVIDIA A100-SXM4-40GB"
QUERY = "timestamp, index, name, utilization.gpu [%], memory.used [MiB], memory.total [MiB], temperature.gpu"
SOUND = {"busy": 90, "used": 1000, "heat": 60, "ecc": 0, "slow": "Not Active", "lanes": 16}


def _gpus(changes):
    """GPU 0 is sound, and GPU 1 has the changes."""
    return enumerate([SOUND, SOUND | changes])


def table(**changes):
    rule = "+" + "-" * 77 + "+\n"
    return (
        "Mon Mar  2 10:00:00 2026\n"
        "| NVIDIA-SMI 470.1   Driver Version: 470.1   CUDA Version: 11.4 |\n"
        + "".join(
            f"|   {n}  NVIDIA A100-SXM...  On   | 00000000:1{n}:00.0 Off |     {g['ecc']} |\n"
            f"| N/A   {g['heat']}C    P0    80W / 400W | {g['used']}MiB / 40960MiB |"
            f" {g['busy']}%  Default |\n"
            f"|                 |           |     Disabled |\n{rule}"
            for n, g in _gpus(changes)
        )
    )


def listing():
    return "".join(f"GPU {n}: {NAME} (UUID: GPU-0000-{n})\n" for n in (0, 1))


def report(**changes):
    return "Driver Version : 470.1\nAttached GPUs : 2\n" + "".join(
        f"""GPU 00000000:1{n}:00.0
    Product Name : {NAME}
    PCI
        GPU Link Info
            PCIe Generation
                Max : 4
                Current : 1
            Link Width
                Max : 16x
                Current : {g["lanes"]}x
    Clocks Throttle Reasons
        SW Power Cap : Active
        HW Slowdown : Not Active
            HW Thermal Slowdown : {g["slow"]}
    Clocks Event Reasons Counters
        HW Thermal Slowdown : 0 us
    FB Memory Usage
        Total : 40960 MiB
        Used : {g["used"]} MiB
    BAR1 Memory Usage
        Total : 65536 MiB
        Used : 65000 MiB
    Utilization
        Gpu : {g["busy"]} %
    ECC Errors
        Volatile
            Single Bit
                Total : 7
            Double Bit
                Device Memory : {g["ecc"]}
                Total : {g["ecc"]}
        Aggregate
            Double Bit
                Total : 0
    Temperature
        GPU Current Temp : {g["heat"]} C
        GPU Shutdown Temp : 92 C
"""
        for n, g in _gpus(changes)
    )


def xml(**changes):
    gpus = "".join(
        f"""<gpu id="00000000:1{n}:00.0"><product_name>{NAME}</product_name>
<pci><link_widths><max_link_width>16x</max_link_width>
<current_link_width>{g["lanes"]}x</current_link_width></link_widths></pci>
<clocks_event_reasons><clocks_event_reason_hw_thermal_slowdown>{g["slow"]}
</clocks_event_reason_hw_thermal_slowdown></clocks_event_reasons>
<fb_memory_usage><total>40960 MiB</total><used>{g["used"]} MiB</used></fb_memory_usage>
<utilization><gpu_util>{g["busy"]} %</gpu_util></utilization>
<ecc_errors><volatile><sram_uncorrectable>0</sram_uncorrectable>
<dram_uncorrectable>{g["ecc"]}</dram_uncorrectable></volatile></ecc_errors>
<temperature><gpu_temp>{g["heat"]} C</gpu_temp>
<gpu_temp_max_threshold>92 C</gpu_temp_max_threshold></temperature>
<processes><process_name>a && b</process_name></processes></gpu>
"""
        for n, g in _gpus(changes)
    )
    head = '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n'
    return f"{head}<nvidia_smi_log><attached_gpus>2</attached_gpus>\n{gpus}</nvidia_smi_log>\n"


def stamp(second, late=0):
    time = datetime(2026, 3, 2, 10) + timedelta(seconds=second, milliseconds=late)
    return f"{time:%Y/%m/%d %H:%M:%S.%f}"[:-3]


def query(samples=12, **changes):
    more = ", ecc.errors.uncorrected.volatile.total, clocks_throttle_reasons.active"
    more += ", pcie.link.width.current, pcie.link.width.max\n"
    return (QUERY + more) + "".join(
        f"{stamp(second, n)}, {n}, {NAME}, {g['busy']} %, {g['used']} MiB, 40960 MiB, {g['heat']}, "
        f"{g['ecc']}, 0x{68 if g['slow'] == 'Active' else 4:016x}, {g['lanes']}, 16\n"
        for second in range(samples)
        for n, g in _gpus(changes)
    )


def dmon(samples=12, **changes):
    head = "#Time gpu pwr gtemp mtemp sm mem fb dbecc\n#HH:MM:SS Idx W C C % % MB errs\n"
    return "".join(
        head * (second % 5 == n == 0)
        + f" {stamp(second)[11:19]}  {n}  80  {g['heat']}  -  {g['busy']}  5  {g['used']}  {g['ecc']}\n"
        for second in range(samples)
        for n, g in _gpus(changes)
    )


def dcgmi(samples=12, **changes):
    head = (
        "#Entity  GRACT  TMPTR  FBUSD  FBTTL  EDVTL\nID        C\nGPU 0  N/A  N/A  N/A  N/A  N/A\n"
    )
    return head + samples * "".join(
        f"GPU {n}   {g['busy'] / 100:.3f}  {g['heat']}  {g['used']}  40960  {g['ecc']}\n"
        for n, g in _gpus(changes)
    )


def exporter(samples=1, xid=0, **changes):
    def values(n, g):
        return {
            "DEV_GPU_UTIL": g["busy"],
            "DEV_GPU_TEMP": g["heat"],
            "DEV_MEMORY_TEMP": 9223372036854775794,
            "DEV_FB_USED": g["used"],
            "DEV_FB_FREE": 40960 - g["used"],
            "DEV_ECC_DBE_VOL_TOTAL": g["ecc"],
            "DEV_XID_ERRORS": xid * n,
            "PROF_PCIE_TX_BYTES": 1e6,
        }

    return samples * "".join(
        f"# TYPE DCGM_FI_{key} gauge\n"
        + "".join(
            f'DCGM_FI_{key}{{gpu="{n}",modelName="{NAME}",Hostname="node1"}} {values(n, g)[key]}\n'
            for n, g in _gpus(changes)
        )
        for key in values(0, SOUND)
    )


def exporter_4_9(**changes):
    """The same readings, under the names and in the units of that release."""
    text = exporter(**changes).replace("Hostname", "hostname").replace("XID_ERRORS", "XID_ERROR")
    for old, new, factor in (
        ("UTIL", "RATIO", 0.01),
        ("USED", "BYTES", 2**20),
        ("FREE", "BYTES", 2**20),
    ):
        for whole, labels, value in re.findall(rf"(_{old}(\{{.*\}}) (.*)\n)", text):
            text = text.replace(whole, f"_{old}_{new}{labels} {float(value) * factor}\n")
    return text.replace("_TEMP{", "_TEMP_CELSIUS{")


def topology(gpus, link="NV18"):
    rows = (
        f"GPU{a}\t" + "\t".join(" X " if a == b else link for b in range(gpus)) + "\t0-47\n"
        for a in range(gpus)
    )
    return "\t" + "\t".join(f"GPU{n}" for n in range(gpus)) + "\tCPU Affinity\n" + "".join(rows)


def nccl(peak=230, ranks=8, hosts=1, name=NAME, largest=30, wrong=0, kind="sum -1", more=None):
    """`more` has the further columns of each half of a row."""
    names, values = " ".join(more or {}), " ".join((more or {}).values())
    ratio = 2 * (ranks - 1) / ranks if kind == "sum -1" else (ranks - 1) / ranks
    head = "# nThread 1 nGpus 1 minBytes 8\n# Using devices\n" + "".join(
        f"#  Rank {n} Group 0 Pid 7 on node{n % hosts} device {n // hosts} [0x1{n}] {name}\n"
        for n in range(ranks)
    )
    rows = "".join(
        f"{2**power} {2**power // 4} float {kind}"
        + f" 50.1 {bus / ratio:.2f} {bus:.2f} {wrong} {values}" * 2
        + "\n"
        for power in range(10, largest + 1, 5)
        for bus in [peak * power / largest]
    )
    head += "# size count type redop root" + f" time algbw busbw #wrong {names}" * 2 + "\n"
    return f"{head}{rows}# Out of bounds values : 0 OK\n"


def kernel(*errors):
    return "[    1.000000] Booting\n" + "".join(
        f"[ 900.{n:06}] NVRM: Xid (PCI:0000:11:00): {error}\n" for n, error in enumerate(errors)
    )
