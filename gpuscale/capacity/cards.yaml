# The cards that `size` and `doctor --log` know. Of cards that a name fits, the first is taken.
#
# gigabytes: as sold. mebibytes: as nvidia-smi reports it.
# tflops: dense, without sparsity. The 16-bit figure is with 32-bit accumulation.
# nvlink: bytes a second over both directions, as makers quote it. Bridges between pairs are left out.
# nvlink_links: how many links carry that, by default 18.
# nvlink_peers: among how many GPUs a board with no switch divides them, by default 3.
# mig: the usable MiB of each profile, the least seen in public `nvidia-smi mig -lgip` listings.
# sources: public tables that quote the makers' data sheets; the sheets themselves were not opened.
#   The B200's NVLink rate, and the PCIe generation of the V100 SXM2, A100 SXM, A10G, B200 and RTX 3090,
#   are not confirmed by them.
#
# runs: the GPU-hours of whole training runs, from their authors' model cards and papers. `size` takes its
#   default speed from them.
runs:
  - {name: Llama 2 7B, gpu: A100, parameters: 7B, tokens: 2T, gpu_hours: 184320}
  - {name: Llama 2 13B, gpu: A100, parameters: 13B, tokens: 2T, gpu_hours: 368640}
  - {name: LLaMA 65B, gpu: A100, parameters: 65B, tokens: 1.4T, gpu_hours: 1022362}
  - {name: Llama 2 70B, gpu: A100, parameters: 70B, tokens: 2T, gpu_hours: 1720320}
  - {name: BLOOM 176B, gpu: A100, parameters: 176B, tokens: 366B, gpu_hours: 1082990, recompute: true}
  - {name: SmolLM2 135M, gpu: H100, parameters: 135M, tokens: 2T, gpu_hours: 5000}
  - {name: SmolLM2 360M, gpu: H100, parameters: 360M, tokens: 4T, gpu_hours: 20000}
  - {name: SmolLM2 1.7B, gpu: H100, parameters: 1.7B, tokens: 11T, gpu_hours: 140000}
  - {name: Llama 3.1 8B, gpu: H100, parameters: 8B, tokens: 15T, gpu_hours: 1460000}
  - {name: Llama 3.1 70B, gpu: H100, parameters: 70B, tokens: 15T, gpu_hours: 7000000}
  - {name: Llama 3.1 405B, gpu: H100, parameters: 405B, tokens: 15T, gpu_hours: 30840000}
sources:
  ml-engineering: https://github.com/stas00/ml-engineering/blob/master/compute/accelerator/README.md
  lightning: https://github.com/Lightning-AI/pytorch-lightning/blob/master/src/lightning/fabric/utilities/throughput.py
  gpu-specs: https://github.com/winston-zhang-orz/gpu-specs
  mig-guide: https://docs.nvidia.com/datacenter/tesla/mig-user-guide/supported-mig-profiles.html
  mig-parted: https://github.com/NVIDIA/mig-parted
  copies: copies of NVIDIA's product pages and data sheets in public repositories and shops
cards:
  - {name: T4, gigabytes: 16, mebibytes: 15360, tflops: {fp16: 65, fp32: 8.1}, pcie: 3, sources: [lightning, gpu-specs]}
  - {name: V100 32GB, gigabytes: 32, mebibytes: 32768, tflops: {fp16: 125, fp32: 15.7}, pcie: 3, nvlink: 300e9, nvlink_links: 6, nvlink_peers: 6, sources: [lightning, gpu-specs]}
  - {name: V100 16GB, gigabytes: 16, mebibytes: 16384, tflops: {fp16: 125, fp32: 15.7}, pcie: 3, nvlink: 300e9, nvlink_links: 6, nvlink_peers: 6, sources: [lightning, gpu-specs]}
  - {name: V100 PCIe 32GB, gigabytes: 32, mebibytes: 32768, tflops: {fp16: 112, fp32: 14}, pcie: 3, sources: [lightning, gpu-specs]}
  - {name: V100 PCIe 16GB, gigabytes: 16, mebibytes: 16384, tflops: {fp16: 112, fp32: 14}, pcie: 3, sources: [lightning, gpu-specs]}
  - {name: A10, gigabytes: 24, mebibytes: 23028, tflops: {bf16: 125, fp16: 125, tf32: 62.5, fp32: 31.2}, pcie: 4, sources: [gpu-specs]}
  - {name: A10G, gigabytes: 24, mebibytes: 23028, tflops: {bf16: 70, fp16: 70, tf32: 35}, pcie: 4, sources: [copies]}
  - {name: A30, gigabytes: 24, mebibytes: 24576, tflops: {bf16: 165, fp16: 165}, pcie: 4, mig: {1g.6gb: 5952, 2g.12gb: 11968, 4g.24gb: 24000}, sources: [copies, mig-guide]}
  - {name: A40, gigabytes: 48, mebibytes: 46068, tflops: {bf16: 149.7, fp16: 149.7, tf32: 74.8, fp32: 37.4}, pcie: 4, sources: [copies]}
  - {name: L4, gigabytes: 24, mebibytes: 23034, tflops: {bf16: 121, fp16: 121, fp8: 242, tf32: 60, fp32: 30.3}, pcie: 4, sources: [lightning, gpu-specs]}
  - {name: L40S, gigabytes: 48, mebibytes: 46068, tflops: {bf16: 362, fp16: 362, fp8: 733, tf32: 183, fp32: 91.6}, pcie: 4, sources: [ml-engineering, gpu-specs]}
  - {name: A100 80GB, gigabytes: 80, mebibytes: 81920, tflops: &a100 {bf16: 312, fp16: 312, tf32: 156, fp32: 19.5}, pcie: 4, nvlink: 600e9, nvlink_links: 12, mig: &a100-80 {1g.10gb: 9728, 1g.20gb: 19968, 3g.40gb: 40192, 7g.80gb: 80896}, sources: &of-a100 [ml-engineering, gpu-specs, mig-guide]}
  - {name: A100 40GB, gigabytes: 40, mebibytes: 40960, tflops: *a100, pcie: 4, nvlink: 600e9, nvlink_links: 12, mig: &a100-40 {1g.5gb: 4864, 1g.10gb: 9856, 3g.20gb: 19968, 7g.40gb: 40192}, sources: *of-a100}
  - {name: A100 PCIe 80GB, gigabytes: 80, mebibytes: 81920, tflops: *a100, pcie: 4, mig: *a100-80, sources: *of-a100}
  - {name: A100 PCIe 40GB, gigabytes: 40, mebibytes: 40960, tflops: *a100, pcie: 4, mig: *a100-40, sources: *of-a100}
  - {name: H100, gigabytes: 80, mebibytes: 81559, tflops: &h100 {bf16: 989, fp16: 989, fp8: 1979, tf32: 494.5, fp32: 67}, pcie: 5, nvlink: 900e9, mig: &h100-80 {1g.10gb: 9856, 1g.20gb: 19968, 3g.40gb: 40192, 7g.80gb: 81152}, sources: [ml-engineering, copies, mig-parted]}
  - {name: H100 PCIe, gigabytes: 80, mebibytes: 81559, tflops: {bf16: 756, fp16: 756, fp8: 1513, tf32: 378, fp32: 51}, pcie: 5, mig: *h100-80, sources: [ml-engineering, gpu-specs, mig-parted]}
  - {name: H100 NVL, gigabytes: 94, mebibytes: 95830, tflops: {bf16: 835.5, fp16: 835.5, fp8: 1670.5, tf32: 417.5, fp32: 60}, pcie: 5, mig: {1g.12gb: 10880, 1g.24gb: 22016, 3g.47gb: 47232, 7g.94gb: 94848}, sources: [copies, mig-parted]}
  # The MIG sizes of the next two rest on one listing each, and that of 3g.71gb on none.
  - {name: H200, gigabytes: 141, mebibytes: 143771, tflops: *h100, pcie: 5, nvlink: 900e9, mig: {1g.18gb: 16384, 1g.35gb: 33280, 3g.71gb: 71424, 7g.141gb: 143360}, sources: [ml-engineering, mig-parted]}
  - {name: B200, gigabytes: 180, mebibytes: 183359, tflops: {bf16: 2250, fp16: 2250, fp8: 4500, tf32: 1125}, pcie: 5, nvlink: 1800e9, nvlink_peers: 1, mig: {1g.23gb: 22272, 1g.45gb: 45312, 3g.90gb: 91648, 7g.180gb: 182784}, sources: [ml-engineering, mig-parted]}
  - {name: RTX 3090, gigabytes: 24, mebibytes: 24576, tflops: {bf16: 71, fp16: 71, tf32: 35.6, fp32: 35.6}, pcie: 4, sources: [copies, lightning]}
  - {name: RTX 4090, gigabytes: 24, mebibytes: 24564, tflops: {bf16: 165.2, fp16: 165.2, fp8: 330.3, tf32: 82.6, fp32: 82.6}, pcie: 4, sources: [copies, gpu-specs]}
