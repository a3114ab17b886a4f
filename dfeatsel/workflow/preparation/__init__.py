"""Reads a table, and decides which of its rows and columns can be used."""
