# For GPUs: 8.6 GB.
kind: matrix
rows: 32768
columns: 32768
files: 16
row_groups: 4
compression: none
