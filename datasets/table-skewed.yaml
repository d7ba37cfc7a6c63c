# The smallest keys and refs get most of the rows.
kind: table
rows: 8_000_000
files: 32
skew: 0.9
