# Alert rules for Prometheus. docs/monitoring.md says how to load them.
# The limits of the GPU rules are those of `gpuscale doctor`.
groups:
  - name: gpuscale
    rules:
      - alert: DaskJobFailed
        expr: gpuscale_failed == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workload }} failed on {{ $labels.workers }} {{ $labels.device }} workers."
      - alert: DaskJobScalesBadly
        expr: gpuscale_efficiency_ratio < 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} has {{ $value | humanizePercentage }} efficiency on {{ $labels.workers }} {{ $labels.device }} workers."
      - alert: DaskJobSlowerThanYesterday
        expr: gpuscale_duration_seconds{mode="sweep"} > 1.25 * gpuscale_duration_seconds{mode="sweep"} offset 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} takes over a quarter longer than a day ago on {{ $labels.workers }} {{ $labels.device }} workers."
  # DCGM writes a huge number for a reading that it does not have, so each rule has an upper bound.
  # dcgm-exporter 4.9 has other names and units than 4.8, and each rule gives the new form first.
  # A series has the label hostname or Hostname, so a summary names both.
  - name: gpus
    rules:
      - alert: GpuTooHot
        expr: (DCGM_FI_DEV_GPU_TEMP_CELSIUS or DCGM_FI_DEV_GPU_TEMP) > 85 < 255
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }}{{ $labels.Hostname }} is at {{ $value }} C."
      - alert: GpuIdle
        expr: >-
          avg_over_time(DCGM_FI_DEV_GPU_UTIL_RATIO[30m]) <= 0.05
          or avg_over_time(DCGM_FI_DEV_GPU_UTIL[30m]) <= 5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }}{{ $labels.Hostname }} has been idle for half an hour."
      - alert: GpuMemoryNearlyFull
        expr: >-
          (DCGM_FI_DEV_FB_USED_BYTES < 1e13) / (DCGM_FI_DEV_FB_USED_BYTES + DCGM_FI_DEV_FB_FREE_BYTES) >= 0.95
          or (DCGM_FI_DEV_FB_USED < 1e9) / (DCGM_FI_DEV_FB_USED + DCGM_FI_DEV_FB_FREE) >= 0.95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }}{{ $labels.Hostname }} has {{ $value | humanizePercentage }} of its memory in use."
      - alert: GpuXidError
        expr: (DCGM_FI_DEV_XID_ERROR or DCGM_FI_DEV_XID_ERRORS) > 0 < 1000
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }}{{ $labels.Hostname }} had Xid {{ $value }}. gpuscale doctor --log says what to do."
      - alert: GpuMemoryFault
        expr: >-
          DCGM_FI_DEV_ECC_DBE_VOL_TOTAL > 0 < 1e9
          or DCGM_FI_DEV_ROW_REMAP_FAILED == 1 or DCGM_FI_DEV_ROW_REMAP_FAILURE == 1
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.hostname }}{{ $labels.Hostname }} has memory errors that it cannot correct."
