"""Fits the weights that join the models, on held-out training rows: no test split is opened."""
