"""BIDS and fMRIPrep in, derivatives out."""
