import json
import re
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from memory.diary import BOX, Diary, stamp
from PIL import Image

from egomem_ros.cli.main import main

FIXTURE = Path(__file__).with_name("version_1.db")


def write_example(path):
    """Made each version_N.db, which stand for the files that users have and are never made again."""
    with Diary(path, map_id="home") as diary:
        diary.show({1: (1, 0, 1), 2: (3, 2, 1)}, 6, events=[("appeared", 1, (1, 0, 1)), ("appeared", 2, (3, 2, 1))])
        diary.show({2: (3, 2, 1)}, pictured=True)
        diary.wait(20)
        diary.show({3: (2, 0, 1)}, 6, events=[("appeared", 3, (2, 0, 1)), ("missing", 2, (3, 2, 1))])
        diary.send(events=[("merged", 1, None, 3)])
        diary.memory.name(1, "my keys")


@pytest.fixture(params=["this version", "version_1.db", "version_2.db", "version_3.db"])
def egomem(request, path, capsys):
    if request.param == "this version":
        write_example(path)
    else:
        shutil.copy(FIXTURE.with_name(request.param), path)

    def run(*words, status=0):
        assert main([*map(str, words), "--memory", str(path)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def lines(printed):
    return [json.loads(line) for line in printed.splitlines()]


def test_find_prints_one_json_line_for_each_query(egomem):
    merged, missing, unknown = lines(egomem("find", "--json", "--id", 3, 2, 9))
    (match,) = merged["matches"]
    assert (match["id"], match["status"], match["frame_id"], match["position"]) == (1, "present", "map", [2, 0, 1])
    assert match["last_seen_ns"] == stamp(32)
    assert match["track"] == [{"stamp_ns": stamp(n), "box": list(BOX)} for n in range(27, 33)]
    assert missing["matches"][0]["status"] == "missing"
    assert (unknown["query"], unknown["code"], unknown["matches"]) == ("9", "not_seen", [])


def test_find_by_name_place_and_time(egomem):
    assert re.search(
        r"Your keys were seen .* ago\. Object 1 is at \(2.00, 0.00, 1.00\) in map", egomem("find", "--text", "Keys")
    )
    near = lines(egomem("find", "--json", "--near", 3, 1.5, 1, "--radius", 2))[0]
    assert [match["id"] for match in near["matches"]] == [2, 1]
    for time in (stamp(10) / 1e9, datetime.fromtimestamp(stamp(10) / 1e9).isoformat(), "2023-11-14T22:13:21Z"):
        assert "(1.00, 0.00, 1.00)" in egomem("find", "--text", "keys", "--as-of", time)


def test_list_history_name_and_forget(egomem):
    egomem("name", 2, "blue", "mug")
    assert [(row["id"], row["name"]) for row in lines(egomem("list", "--json"))] == [(1, "my keys"), (2, "blue mug")]
    assert "merged with 3" in egomem("history", 3)
    assert [row["event"] for row in lines(egomem("history", 2, "--json"))] == ["appeared", "missing"]
    egomem("forget", 3)
    assert len(egomem("list").splitlines()) == 2
    assert egomem("history", 1, status=1) == "egomem: there is no object 1 in the memory\n"


def test_a_writer_carries_on(egomem, path):
    with Diary(path) as diary:
        known = diary.memory.recall()
        assert (known.next_object_id, known.sessions[-1].map_id) == (4, "home")
        owners = {stay.state.stay_id: stay.state.object_id for stay in known.stays}
        assert {given: owners[stay_id] for given, stay_id in known.first_stays.items()} == {1: 1, 2: 2, 3: 1}
        diary.frame = 100
        diary.show({2: (5, 5, 1)}, 10, pictured=True)
    assert "is at (5.00, 5.00, 1.00)" in egomem("find", "--id", 2)


def test_the_picture_has_the_box_and_the_place(egomem, tmp_path):
    egomem("find", "--id", 2, 9, "--picture", tmp_path / "answer.png")
    found, unseen = np.split(np.asarray(Image.open(tmp_path / "answer.png")), 2)
    for colour in ((0xFF, 0xD2, 0x1F), (0xCF, 0x3B, 0x2F)):  # the box, and a missing object's dot
        assert (found == colour).all(axis=2).sum() > 100 > (unseen == colour).all(axis=2).sum()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "say what to find"),
        (["--text", " "], "characters of plain text"),
        (["--id", 1, "--max-results", 0], "max_results"),
        (["--near", "nan", 0, 0], "finite"),
        (["--near", 0, 0, 0, "--radius", -1], "radius"),
        (["--id", 1, "--as-of", "1e30"], "1970"),
        (["--image", "absent.jpg"], "No such file"),
        (["--image", "empty.jpg"], "empty"),
        (["--image", "memory.db"], "memory.db: "),
        (["--id", 1, "--picture", "answer.txt"], "must end in"),
        (["--id", 1, "--picture", "memory.db"], "is the memory"),
    ],
)
def test_a_bad_query_gets_one_line(path, monkeypatch, capsys, words, cause):
    shutil.copy(FIXTURE, path)
    monkeypatch.chdir(path.parent)
    Path("empty.jpg").touch()
    assert main(["find", "--memory", "memory.db", *map(str, words)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and path.read_bytes() == FIXTURE.read_bytes()


@pytest.mark.parametrize("command", [["list"], ["find", "--id", "1"], ["name", "1", "x"], ["forget", "1"], ["report"]])
def test_no_command_creates_an_absent_memory(path, monkeypatch, capsys, command):
    monkeypatch.chdir(path.parent)
    assert main([*command, "--memory", str(path)]) == 1
    assert "there is no memory at" in capsys.readouterr().err and not list(path.parent.iterdir())


def test_list_imports_nothing_heavy():
    code = f"""import sys; from egomem_ros.cli.main import main; main(['list', '--memory', {str(FIXTURE)!r}])
assert not {{'torch', 'onnxruntime', 'cv2', 'scipy'}} & sys.modules.keys()"""
    assert "my keys" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_a_negative_number_may_have_an_exponent(egomem):
    assert lines(egomem("find", "--json", "--near", "-1e-3", "-.5", "-1", "--radius", 3))[0]["matches"][0]["id"] == 1


@pytest.mark.parametrize("time", ["20270102", "202701021430", "20270102143000"])
def test_a_date_without_hyphens_is_not_taken_for_seconds(capsys, time):
    with pytest.raises(SystemExit):
        main(["find", "--memory", str(FIXTURE), "--id", "1", "--as-of", time])
    assert f"{time} may be a date or seconds: write it like 2027-01-02T14:30" in capsys.readouterr().err


def test_a_time_on_another_clock_is_said_to_be_too_early(egomem):
    assert "1430.0 s is before the memory's first sighting, at 2023-11-1" in egomem("find", "--id", 1, "--as-of", 1430)


@pytest.mark.parametrize("words", [["find", "--id", "1", "--picture", "out.png"], ["report", "out.html"]])
@pytest.mark.parametrize("exists", [False, True])
def test_pictures_and_reports_are_for_their_owner_alone(tmp_path, monkeypatch, words, exists):
    monkeypatch.chdir(tmp_path)
    if exists:
        Path(words[-1]).touch(0o644)
    assert main([*words, "--memory", str(FIXTURE)]) == 0
    assert Path(words[-1]).stat().st_mode & 0o777 == 0o600
