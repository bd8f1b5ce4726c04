"""The cohort's fits, and their tables and signals."""
