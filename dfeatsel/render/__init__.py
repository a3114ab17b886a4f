"""Plots and HTML, drawn from plain values. Nothing imports this until it is needed."""
