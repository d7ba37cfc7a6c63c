"""Pure decisions from measurements: cost, capacity and autoscaling."""
