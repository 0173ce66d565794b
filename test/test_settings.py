import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egomem_ros.cli.main import main
from egomem_ros.cli.options import settings_from
from egomem_ros.settings import PRESETS, SettingsError, declared, load_settings

ROOT = Path(__file__).parents[1]


def test_names_are_unique_and_defaults_obey_their_rules():
    items = list(declared())
    assert len({item.name for item in items}) == len(items)
    assert [item.parse(item.default) for item in items] == [item.default for item in items]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_value_overrides_a_file_which_overrides_the_preset(tmp_path, preset):
    file = tmp_path / "robot.yaml"
    file.write_text("/**:\n  ros__parameters:\n    use_sim_time: true\n    crop_size: 168\n    map_id: attic\n")
    settings = load_settings([file], preset=preset, map_id="cellar")
    assert (settings.perception.crop_size, settings.tracker.map_id) == (168, "cellar")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"crop_sise": 112}, "did you mean crop_size"),
        ({"crop_size": 9}, "from 56 to 518"),
        ({"crop_size": "112.5"}, "a whole number"),
        ({"key_frame_gap": "nan"}, "from 0 to 10"),
        ({"fixed_camera": "maybe"}, "true or false"),
        ({"device": "tpu"}, "one of auto, cpu, cuda"),
    ],
)
def test_a_wrong_setting_is_named(values, message):
    with pytest.raises(SettingsError, match=message):
        load_settings(**values)


@given(st.sampled_from(list(declared())), st.text() | st.floats() | st.integers() | st.booleans())
def test_any_value_is_taken_in_the_declared_type_or_refused(item, value):
    try:
        assert type(item.parse(value)) is type(item.default)
    except SettingsError as error:
        assert item.name in str(error)


def test_a_file_may_be_named_by_text_and_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "robot.yaml").write_text("map_id: attic")
    settings = load_settings(files=["hololens", "~/robot.yaml"])
    assert (settings.sensors.y_up, settings.tracker.map_id) == (True, "attic")


@pytest.mark.parametrize(("topic", "discoverer"), [("/found", "topic"), ("none", "open_world"), ("", "open_world")])
def test_a_detections_topic_becomes_the_discoverer(topic, discoverer):
    assert load_settings(detections_topic=topic).perception.discoverer == discoverer


@pytest.mark.parametrize(
    ("line", "value"),
    [("--y-up BAG", True), ("BAG --y-up", True), ("--y-up false BAG", False), ("--y-up=0 BAG", False)],
)
def test_a_switch_may_stand_before_the_recording(line, value, monkeypatch):
    parsed = []
    monkeypatch.setattr("egomem_ros.cli.replay.run", parsed.append)
    main(["replay", *line.split()])
    assert (parsed[0].recordings, settings_from(parsed[0]).sensors.y_up) == ([Path("BAG")], value)


def test_the_reference_page_is_current():
    page = subprocess.run([sys.executable, ROOT / "tools/settings_page.py"], capture_output=True, text=True, check=True)
    assert page.stdout == (ROOT / "docs/settings.md").read_text()


@pytest.mark.parametrize("text", ["010", "on", "No", "1e3", "0x1F", "1_000", "2027-01-02", "12:30", "1.10", "="])
def test_text_in_a_file_stays_as_it_was_typed(tmp_path, text):
    (file := tmp_path / "robot.yaml").write_text(f"map_id: {text}\nworld_frame: {text}  # by hand\ncrop_size: 070\n")
    settings = load_settings([file])
    assert (settings.tracker.map_id, settings.sensors.world_frame, settings.perception.crop_size) == (text, text, 70)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("crops_only: true\nmap_id: a\ncrops_only: false", "crops_only is repeated, on lines 1 and 3"),
        ("/**:\n  ros__parameters: {crops_only: true}\n/**:\n  ros__parameters: {map_id: a}", "is repeated"),
        ("a:\n  crops_only: true\nb:\n  crops_only: false", "sets crops_only to both"),
        ("map_id: {home}", "map_id must be text"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused_by_name(tmp_path, text, message):
    (file := tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        load_settings([file])


def test_sections_may_share_settings_and_one_setting_serves_two_groups(tmp_path):
    (file := tmp_path / "robot.yaml").write_text("memory: &all {crops_only: Yes}\nb: {<<: *all}\nc: {crops_only: true}")
    settings = load_settings([file])
    assert settings.memory.crops_only and settings.perception.crops_only
