"""The built-in learning rules, one a file."""
