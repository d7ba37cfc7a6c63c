"""The run folder, and the calibration of this machine."""
