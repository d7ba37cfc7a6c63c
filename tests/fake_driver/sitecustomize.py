"""Stands in for the NVIDIA driver, and nothing else, in every process with this folder on its path."""

import fake_nvidia

fake_nvidia.install(setattr)
