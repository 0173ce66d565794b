"""What all tests share: outside data, and repeatable property tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["EGOMEM_TEXT_MODEL"] = "none"  # or the nodes, `list` and `report` would download it

# No deadlines: how long an example takes depends on the machine's load, not on the code.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def data():
    """The folder of recordings, bags, photos and scans that are too large or not free enough to ship."""
    folder = os.environ.get("EGOMEM_TEST_DATA")
    if not folder:
        pytest.skip("needs outside recordings: set EGOMEM_TEST_DATA to their folder")
    if not Path(folder).is_dir():
        pytest.fail(f"EGOMEM_TEST_DATA is {folder}, which is not a folder")
    return Path(folder).resolve()
