"""Installs the stand-ins in every process that has this folder on its path."""

import fake_nvidia

fake_nvidia.install()
