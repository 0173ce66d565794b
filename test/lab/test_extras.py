import sys

import pytest

from egomem_ros.cli.main import main

FOLDERS = "--scans . --textures ."


@pytest.mark.parametrize(
    ("module", "extra", "line"),
    [
        *(
            ("mujoco", "lab", f"train {name} {FOLDERS} --out w")
            for name in ("discovery", "outlines", "people", "fingerprint", "tracker --walks .")
        ),
        *(
            ("mujoco", "lab", f"bench {name} {FOLDERS}")
            for name in ("discovery", "vq2d", "speed bag", "osnom --walks .", "week --weeks .")
        ),
        ("sklearn", "lab", f"train retrieval {FOLDERS} --out w"),
        ("psutil", "lab", "bench soak"),
        ("psutil", "lab", "bench live bag"),
        ("matplotlib", "lab", "bench osnom --walks . --plot pcl.png"),
        ("trackers", "bytetrack", "bench osnom --walks . --rows ByteTrack"),
    ],
)
def test_a_missing_extra_is_named_in_one_line(module, extra, line, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    assert main(line.split()) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"egomem: this needs {module}, from the `{extra}` extra")
