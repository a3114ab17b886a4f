"""Engines for tables that no worker can hold. They work one partition at a time."""
