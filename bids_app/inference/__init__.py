"""Clusters and their corrected p-values."""
