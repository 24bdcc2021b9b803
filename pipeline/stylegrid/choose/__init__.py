"""Choosing among a root's pictures: scores, picks, contact sheets and the gallery."""
