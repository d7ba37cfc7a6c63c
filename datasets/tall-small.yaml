# For two CPU cores: 270 MB.
kind: matrix
rows: 524_288
columns: 64
files: 16
compression: none
