"""Boruta: keep the features that keep beating their shadows, which are scrambled copies."""
