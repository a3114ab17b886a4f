"""How scores are computed: by refitting, or by a faster route to the same numbers."""
