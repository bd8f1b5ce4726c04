"""Classifiers of treatment response, and their evaluation."""
