"""The study file, parsed once and frozen."""
