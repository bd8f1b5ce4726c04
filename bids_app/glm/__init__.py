"""First- and second-level linear models."""
