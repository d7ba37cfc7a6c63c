# What a bare `gpuscale sweep` does: one dataframe and one array workload on small data.
workload: [groupby, matmul]
workers: [1, 2, 4, 8]
repeats: 4
warmup: 1
