# For two CPU cores: 52 MB.
kind: matrix
rows: 2560
columns: 2560
files: 8
compression: none
