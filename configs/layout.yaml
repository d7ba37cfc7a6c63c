# For `gpuscale layout`: the same rows stored five ways. Add --data PATH to study your own.
workload: scan
workers: [1, 2]
repeats: 4
layouts:
  small-files: {files: 1000}
  consolidated: {files: 8}
  small-row-groups: {files: 8, row_group_rows: 1000}
  zstd: {files: 8, compression: zstd}
  uncompressed: {files: 8, compression: none}
  # hive: {files: 8, partition_by: country}  # One folder for each value of a column.
