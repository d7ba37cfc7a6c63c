"""Installs the stand-ins in every process that has this folder on its path."""

import gc

import fake_nvidia

gc.set_threshold(
    50_000
)  # Most of a short test is the import of RAPIDS, which makes little garbage.
fake_nvidia.install()
