"""Chooses the route by which a table is read and prepared: in memory, or in its partitions."""

from dataclasses import replace
from typing import Any

import numpy as np

from dfeatsel.data.dataset import Dataset
from dfeatsel.data.matrices import is_lazy
from dfeatsel.data.partitioned.sources import is_partitioned
from dfeatsel.data.resamples import sample
from dfeatsel.workflow.estimators import ModelChoice
from dfeatsel.workflow.logs import reading_notes
from dfeatsel.workflow.preparation.loading import load_table, typed
from dfeatsel.workflow.preparation.prepare import Prepared, prepare
from dfeatsel.workflow.settings import Settings
from dfeatsel.workflow.wording import Note


def load_and_prepare(settings: Settings, model: ModelChoice, frame: Any = None) -> Prepared:
    if is_lazy(frame) or (frame is None and is_partitioned(settings.data.path)):
        # Imported here, because it loads dask.dataframe.
        from dfeatsel.workflow.preparation import partitioned

        if frame is None or not partitioned.is_small(frame):
            frame = partitioned.open_table(settings.data, frame)
            return _sampled(partitioned.prepare_partitioned(frame, settings, model), settings)
        frame = frame.compute()
    with reading_notes() as notes:
        is_raw = model.prepare == "raw"
        frame = load_table(settings.data) if frame is None else typed(frame, settings.data, is_raw)
    table = prepare(frame, settings, model)
    return _sampled(replace(table, notes=[*notes, *table.notes]), settings)


def _sampled(table: Prepared, settings: Settings) -> Prepared:
    everything = Dataset(np.empty((len(table.y), 1), bool), table.y, table.groups)
    drawn = sample(everything, settings.data.max_rows, settings.validation.seed)
    if drawn is everything:
        return table
    note = Note(f"All the work was done{drawn.remark.removeprefix(',')}.")
    return replace(table.on_rows(drawn.lineage[0]), notes=[*table.notes, note])
