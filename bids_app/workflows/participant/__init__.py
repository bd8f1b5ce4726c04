"""First levels."""
