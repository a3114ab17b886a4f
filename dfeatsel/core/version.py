__version__ = "0.2.0"
# Goes up when a release changes any score or importance, so that checkpoints give no stale one.
SCORES_REVISION = 1
