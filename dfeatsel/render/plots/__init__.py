"""The plots, drawn with Matplotlib from plain values."""
