import pytest

from west_memreport.analysis.models import target


@pytest.fixture
def measured_runtime(monkeypatch):
    """For tests of the arena's other rules, which leave out the allowance for another version."""
    monkeypatch.setattr(target, "_has_measured_runtime", lambda image, files: True)
