# TCP against UCX and NVLink on an 8-GPU machine. Generates about 19 GB of Parquet once.
device: gpu
workload: [join, sort, transpose-sum]
dataset: [table-large, square-large]
workers: [1, 2, 4, 8]
transport: [tcp, ucx, nvlink]
shuffle: tasks
repeats: 6
rounds: 2
warmup: 1
timeout: 10m
time_unsynced: true
