# For trying things out: about 30 MB.
kind: table
rows: 1_000_000
files: 16
row_groups: 2
