from dataclasses import replace

import numpy as np
import pytest

from egomem_ros.cli.main import main
from egomem_ros.lab.soak.day import Day
from egomem_ros.lab.soak.quarters import Quarter, faults
from egomem_ros.lab.soak.simulated import soak
from egomem_ros.settings import load_settings


def test_half_of_the_day_is_spent_parked_in_two_stretches():
    eyes = np.array([percept.pose[:3, 3] for percept in Day(100, 0.08, 4, 0)])
    spreads = [np.ptp(part, axis=0).max() for part in np.split(eyes, 8 * np.array([18, 54, 90, 126]))]
    assert [bool(spread < 0.1) for spread in spreads] == [False, True, False, True, False]


def test_a_short_soak_remembers_the_things_within_the_budget(tmp_path):
    settings = load_settings(memory=tmp_path / "memory.db", budget_mb=6)
    quarters = list(soak(Day(40, 0.08, 4, 0), settings))
    assert [quarter.frames for quarter in quarters] == [288] * 4
    assert 38 <= quarters[-1].objects <= 44 and quarters[-1].more["ids_kept"] > 0.9
    assert 0 < max(quarter.file_mb for quarter in quarters) <= 6


def test_growth_and_a_broken_budget_are_faults():
    level = Quarter(100, 200.0, 2.0, 40.0, 10, {})
    assert not faults([level, replace(level, ram_mb=215.0, cpu_ms=1.0)], 50)
    assert faults([level, replace(level, ram_mb=240.0), replace(level, cpu_ms=3.0, file_mb=60.0), level], 50) == [
        "RAM grew by 20%",
        "time for a frame grew by 50%",
        "the file reached 60.0 MB, over its budget of 50",
    ]


@pytest.mark.parametrize("words", [["--hours", "0"], ["--rate", "nan"], ["--minutes", "0"], ["--memory", "mine.db"]])
def test_bad_flags_get_one_line(words, capsys):
    assert main(["bench", "soak", *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words[0] in line
