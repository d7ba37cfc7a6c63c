# For two CPU cores: about 370 MB.
kind: table
rows: 12_000_000
files: 32
keys: 1000
