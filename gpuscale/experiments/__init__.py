"""Orders and runs trials: sweeps, tuning, layout studies, calibration, live rounds."""
