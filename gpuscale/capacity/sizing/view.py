"""What `size` says, and its chart."""

from collections.abc import Iterator

from gpuscale.capacity.sizing.results import Figure, Sharding, Sizing
from gpuscale.core.units import estimated_money, gigabytes, plural, rounded
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.render.charts import Bar, Chart, Segment, bars_html
from gpuscale.render.colors import LINES, MUTED
from gpuscale.render.diagnosis_view import warning_blocks

NAMES = {
    "optimizer": "optimiser state",
    "master_weights": "32-bit master copy",
    "kv_cache": "KV cache",
    "sustained_tflops": "TFLOPS of one GPU",
    "gpu_hours": "GPU-hours",
}


def _row(figure: Figure) -> tuple[str, str, str]:
    shown = {"bytes": gigabytes, "dollars": estimated_money}.get(figure.unit, rounded)
    return NAMES.get(figure.name, figure.name), shown(figure.value), figure.formula


def _shown_shardings(result: Sizing) -> tuple[Sharding, ...]:
    """Those up to the first that fits, and at least the ZeRO stages. None if one GPU will do."""
    if result.fits or len(result.shardings) < 2:
        return ()
    last = result.shardings.index(result.sharding) if result.sharding else len(result.shardings)
    return result.shardings[: max(last + 1, 4)]


def sizing_blocks(result: Sizing) -> Iterator[Block]:
    memory, columns = result.memory, ("", "estimate", "formula")
    yield Text(result.summary, "lead")
    yield from warning_blocks(result)
    rows = [_row(each) for each in result.figures if each.unit == "bytes"]
    rows.append(("total", gigabytes(memory.total), "their sum"))
    if memory.master_weights:
        rest = gigabytes(memory.total - memory.master_weights)
        rows.append(("without master copy", rest, "total - master copy"))
    yield Table("Estimated, not measured: the GPU memory of one copy of the model", columns, rows)
    if shardings := _shown_shardings(result):
        both = any(each.bytes_without_sequence_parallelism for each in shardings)
        yield Table(
            f"Estimated memory of each of {plural(result.gpus or 1, 'GPU')}, least sharding first",
            ("sharding", "each", "fits", *["without sequence parallelism"] * both, "formula"),
            [
                (
                    each.name,
                    gigabytes(each.bytes_per_gpu),
                    "yes" if each.fits else "no",
                    *[gigabytes(each.bytes_without_sequence_parallelism or each.bytes_per_gpu)]
                    * both,
                    each.formula,
                )
                for each in shardings
            ],
        )
    if costs := [_row(each) for each in result.figures if each.unit != "bytes"]:
        yield Table(f"Estimated time and cost on the {result.card.name}", columns, costs)
    if result.all_reduce:
        yield Table(
            f"Estimated all-reduce of each step: 2 x {gigabytes(memory.gradients or 0)} of gradients "
            "/ rate. NVLink's quoted rate counts both directions, so expect the time for one way",
            ("link", "quoted GB/s", "ms at that rate", "ms one way"),
            [
                (each.link, f"{each.bytes_per_second / 1e9:g}", *(rounded(1e3 * s) for s in times))
                for each in result.all_reduce
                for times in [(each.seconds, each.one_way_seconds)]
            ],
        )
    yield Text(f"Assumed: {' '.join(result.assumptions)}")
    yield Text(f"The card's figures are from {'; '.join(result.card.sources)}.", "caption")


def sizing_charts(result: Sizing) -> Iterator[Chart]:
    def bar(label: str, size: int, marked: bool, color: str) -> Bar:
        return Bar(label, [Segment(size, color, gigabytes(size))], gigabytes(size), marked)

    room = bar(f"usable on one {result.card.name}", result.usable_bytes, False, LINES[2])
    parts = [
        bar(_row(f)[0], int(f.value), False, MUTED) for f in result.figures if f.unit == "bytes"
    ]
    total = bar("total", result.memory.total, True, LINES[1])
    yield Chart(
        "One copy of the model", "Estimated, not measured.", bars_html([*parts, total, room])
    )
    if shardings := _shown_shardings(result):
        ways = [
            bar(each.name, each.bytes_per_gpu, chosen, LINES[1] if chosen else MUTED)
            for each in shardings
            for chosen in [each == result.sharding]
        ]
        title = f"Each of {plural(result.gpus or 1, 'GPU')}"
        yield Chart(title, "Estimated, not measured.", bars_html([*ways, room]))
