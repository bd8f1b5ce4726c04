"""Stan and C sources, installed as the package bids_app.stan."""
