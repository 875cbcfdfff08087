"""Runs each CUnit test in a process of its own, under ASan and UBSan."""

import pytest
from harness.builds import BUILD, output_of

UNIT = BUILD / "tests" / "unit"


@pytest.mark.parametrize("name", output_of(UNIT).split())
def test_unit(name):
    assert "Run Summary" in output_of(UNIT, name)
