# One worker's share under weak scaling.
kind: table
rows: 6_000_000
files: 8
