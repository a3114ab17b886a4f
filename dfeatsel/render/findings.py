"""The view of a selection, under the name that `SelectionResult` imports."""

from dfeatsel.render.view import SelectionView as Findings

__all__ = ["Findings"]
