"""Further fits with covariates, and the flow of participants."""
