import pytest

from dfeatsel.cluster import local


@pytest.fixture
def eager_processes(monkeypatch):
    monkeypatch.setattr(local, "_WORTH_WAITING_FOR_PROCESSES", 0)
    monkeypatch.setattr(local, "_WORTH_WARM_PROCESSES", 0)
