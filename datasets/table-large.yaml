# For GPUs: about 11 GB, 16 GB decoded.
kind: table
rows: 400_000_000
files: 32
row_groups: 4
keys: 1_000_000
