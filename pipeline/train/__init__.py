"""Training decoders."""
