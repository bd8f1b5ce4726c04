"""Model-free summaries and checks of the regressor model."""
