import pytest
from memory.diary import Diary


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def diary(path):
    with Diary(path) as diary:
        yield diary
