"""Hierarchical estimation and model comparison."""
