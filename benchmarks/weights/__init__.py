"""Fits the constants of engine/weights.py, on held-out training rows: no test split is opened."""
