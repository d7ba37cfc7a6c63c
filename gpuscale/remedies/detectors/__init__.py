"""A detector takes a problem `p` and a row's parameters, and yields facts. None knows another."""
