# For GPUs: 8.6 GB.
kind: matrix
rows: 4_194_304
columns: 256
files: 32
row_groups: 2
compression: none
