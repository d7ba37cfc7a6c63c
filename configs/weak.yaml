# Weak scaling: each added worker brings its own copy of the recipe's rows and files.
scaling: weak
workload: [groupby, svd]
dataset: [table-per-worker, tall-per-worker]
workers: [1, 2, 4, 8]
