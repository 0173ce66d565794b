import json
import os
import socket
import subprocess
import sys
from functools import partial
from multiprocessing import active_children
from pathlib import Path

import pytest
from batch_jobs import act, jobs

from egomem_ros.batch import BatchError, name_of, resume, spread
from egomem_ros.cli.main import main

HERE = Path(__file__).parent


def outcomes(*arguments, **options):
    return {outcome.name: outcome for outcome in resume(*arguments, **options)}


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".lock")


def test_bad_jobs_fail_alone_and_leave_nothing(tmp_path):
    done = outcomes(jobs(a="crash", b="work", c="refuse", d="fault", e="work"), tmp_path, workers=2)
    assert {name: outcome.error for name, outcome in done.items()} == {
        "a": "its worker died (Killed)",
        "b": "",
        "c": "this is no bag",
        "d": "internal error: KeyError('oops')",
        "e": "",
    }
    assert visible(tmp_path) == ["b", "e"]
    assert (tmp_path / "b/output").read_text() == "work"


def test_a_rerun_does_only_what_is_unfinished(tmp_path):
    first = outcomes(jobs(a="work", b="crash"), tmp_path)
    second = outcomes(jobs(a="work", b="work"), tmp_path)
    assert second["a"].skipped and second["a"].result == first["a"].result
    assert not second["b"].skipped and not second["b"].error


def test_nothing_finished_or_foreign_is_overwritten(tmp_path):
    outcomes(jobs(a="work"), tmp_path)
    (tmp_path / "b").mkdir()
    done = outcomes(jobs(a="other", b="work"), tmp_path)
    assert "other input or settings" in done["a"].error and "in the way" in done["b"].error
    assert (tmp_path / "a/output").read_text() == "work" and not visible(tmp_path / "b")


def test_a_run_has_its_folder_to_itself_and_ends_its_workers_when_stopped(tmp_path):
    run = resume(jobs(slow="hang", quick="work"), tmp_path, workers=2)
    assert next(run).name == "quick"
    with pytest.raises(BatchError, match="another run"):
        outcomes(jobs(other="work"), tmp_path)
    run.close()
    assert not active_children() and visible(tmp_path) == ["quick"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_workers_share_out_the_cores():
    a, b = (outcome.result["cores"] for outcome in spread(dict.fromkeys("ab", partial(act, "work")), workers=2))
    assert sorted(a + b) == sorted(os.sched_getaffinity(0))


def test_names_tell_recordings_apart_however_they_are_spelled(tmp_path):
    assert name_of(tmp_path / "day1/bag") != name_of(tmp_path / "day2/bag")
    assert name_of(tmp_path / "day1/bag") == name_of(tmp_path / "day2/../day1/bag/")


def test_an_absent_cluster_is_named():
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "no-port"):
            with pytest.raises(BatchError, match=f"cannot reach Ray at {address}"):
                list(spread({"a": partial(act, "work")}, ray=address))


def test_on_ray_too_bad_jobs_fail_alone_and_finished_ones_are_skipped(tmp_path):
    pytest.importorskip("ray")
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*isolated, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs a network namespace, because Ray listens on every interface")
    paths = os.pathsep.join([str(HERE.parent), str(HERE.parents[1])])
    subprocess.run(
        [*isolated, sys.executable, HERE / "on_ray.py", tmp_path / "out", tmp_path / "runs.json"],
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": paths},
        check=True,
        timeout=400,
    )
    first, second = json.loads((tmp_path / "runs.json").read_text())
    for run in (first, second):
        assert "worker died" in run["a"]["error"] and run["c"]["error"] == "this is no bag"
    assert first["b"]["result"]["how"] == "work" and second["b"] == first["b"] | {"skipped": True}


@pytest.mark.parametrize("words", [["a", "b"], ["a", "--ray", "auto"], ["a", "--out", "x", "--memory", "m.db"]])
def test_replay_refuses_flags_that_do_not_go_together(words, capsys):
    assert main(["replay", *words]) == 1
    assert "--out" in capsys.readouterr().err


def test_replay_gives_each_good_recording_a_memory(tmp_path, capsys):
    short, junk, out = tmp_path / "short.mcap", tmp_path / "junk.mcap", tmp_path / "out"
    short.write_bytes((HERE.parents[1] / "demo/bag/bag.mcap").read_bytes()[:1_200_000])
    junk.write_text("not a bag")
    words = ["replay", str(junk), str(short), "--out", str(out)]
    assert main(words) == 1
    assert f"{junk}: failed" in capsys.readouterr().err and visible(out) == [name_of(short)]
    assert visible(out / name_of(short)) == ["job.json", "memory.db", "tracks.jsonl"]
    assert (out / name_of(short) / "tracks.jsonl").read_text()
    assert main([*words[:1], *words[2:]]) == 0 and "finished earlier" in capsys.readouterr().out
    assert main([*words[:1], *words[2:], "--crops-only"]) == 1 and "other input or settings" in capsys.readouterr().err
