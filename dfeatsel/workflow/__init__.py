"""From a raw table to a selection with its proof: what `select` and the command do."""
