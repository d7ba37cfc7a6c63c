# Three small jobs that lose their time to I/O, to communication and to scheduling.
workload:
  - ../examples/tour.py:shared_disk
  - ../examples/tour.py:all_to_all
  - ../examples/tour.py:one_large_customer
device: cpu
workers: [1, 2, 4, 8]
repeats: 2
max_repeats: 2 # So that its time is known. The intervals then pool the noise of all worker counts.
rounds: 1
share_clusters: true
note: >-
  The tour's hardware is simulated: sleeps stand for GPU kernels, for a disk that serves one reader
  at a time, and for a slow link. Dask, its workers, the files, the waiting and the diagnosis are real.
  With --param cured=true the jobs apply their remedies, and compare shows what those saved.
