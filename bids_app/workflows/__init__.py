"""The steps of an analysis, and their order."""
