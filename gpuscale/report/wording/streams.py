"""What the scaling from several of Dask's reports warns of."""

from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding

ONE_REPORT = Finding(
    code=Code.ONE_REPEAT,
    message="One report for a worker count cannot show how noisy its time is.",
    fix="Give two or more for each worker count.",
)


def graph_changes(fewest: int, most: int) -> Finding:
    return Finding(
        code=Code.GRAPH_CHANGES,
        message=f"The reports have from {fewest:,} to {most:,} tasks.",
        fix="These figures hold only if every worker count worked on the same data.",
    )
