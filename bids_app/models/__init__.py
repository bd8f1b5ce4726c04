"""Learning rules and choice terms, each written once."""
