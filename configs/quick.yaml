# What a bare `gpuscale sweep` does: one dataframe and one array workload. The data is small
# on CPU workers, and sized for the card on GPUs.
workload: [groupby, matmul]
workers: [1, 2, 4, 8]
