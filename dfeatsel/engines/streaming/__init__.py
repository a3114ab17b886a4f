"""Engines for streamed tables, which no worker can hold. They work one partition at a time."""
