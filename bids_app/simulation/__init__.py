"""Simulated tasks, choices and images."""
