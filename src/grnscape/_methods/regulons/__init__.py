"""What each TF controls, where it is active, and which TFs drive a state. Start at `pipeline`."""
