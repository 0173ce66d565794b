from pathlib import Path

from egomem_ros.cli.main import main

DEMO = Path(__file__).parents[2] / "demo"


def test_the_speed_benchmark_reports_each_stage(capsys):
    assert main(["bench", "speed", str(DEMO / "bag"), "--baseline-frames=0", "--key-frame-gap=5"]) == 0
    rows = dict(line.strip().rsplit(None, 1) for line in capsys.readouterr().out.splitlines() if line)
    figures = {name.strip(): value for name, value in rows.items()}
    assert figures["frames"] == "186"
    assert 0 < float(figures["key frames/frame"]) <= 4 / 186 + 1e-3
    assert all(float(figures[name]) > 0 for name in ("follow ms/frame", "discover ms/key frame", "stored MB"))
