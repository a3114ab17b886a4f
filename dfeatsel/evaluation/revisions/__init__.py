"""Which scores in a checkpoint an earlier release got wrong, so that they are not reused."""
