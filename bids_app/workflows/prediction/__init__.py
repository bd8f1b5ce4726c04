"""Predicting an outcome, and scoring new people."""
