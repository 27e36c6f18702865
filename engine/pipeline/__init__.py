"""Prediction: the models joined into one parse. Nothing here changes them."""
