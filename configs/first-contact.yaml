# Run this first on a new GPU machine: every workload, on every transport that is possible there,
# with each answer checked against pandas and NumPy. The data is small, so the times say nothing
# of scaling. A failure stops nothing else, and the run folder is the bug report.
device: gpu
workload: [scan, groupby, join, sort, matmul, transpose-sum, svd, train]
dataset: [table-tiny, square-small, tall-per-worker]
workers: [1, 2, 4, 8]
transport: [tcp, ucx, nvlink]
check_answers: true
share_clusters: true
repeats: 1
warmup: 1
timeout: 2m
ignore_checks: true # They are still run, and the report lists those that failed.
cluster:
  start_timeout: 2m
