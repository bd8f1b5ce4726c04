"""The demo, simulated datasets, recovery and power."""
