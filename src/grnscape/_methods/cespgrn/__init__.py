"""A network for every cell. Start at `pipeline`."""
