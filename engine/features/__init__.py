"""The inputs that every model shares: the encoded utterance and gazetteer matches."""
