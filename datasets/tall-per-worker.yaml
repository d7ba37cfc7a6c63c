# One worker's share under weak scaling.
kind: matrix
rows: 131_072
columns: 64
files: 4
compression: none
