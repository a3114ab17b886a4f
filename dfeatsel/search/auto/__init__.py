"""The search behind `AutoSelector`. Start reading at `search.py`; docs/auto.md gives the method.

A trial is one job: the trees fitted on one fold (`trials.py`). A round is a trial on every fold
(`rounds.py`). A cut is a round of screening, after which each fold drops its own weakest features
(`screening.py`). In the final rounds all folds share one subset (`with_trees.py`, `own_model.py`).
"""
