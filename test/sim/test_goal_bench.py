from egomem_ros.cli.main import main
from egomem_ros.lab.week.errands import words_for


def test_the_goals_of_a_short_walk_are_within_reach_and_on_free_floor(folders, capsys):
    assert (
        main(f"bench goals --scans {folders[0]} --textures {folders[1]} --seeds 1 --seconds 3 --workers 1".split()) == 0
    )
    for row in capsys.readouterr().out.splitlines()[1:]:
        source, objects, *shares, support_cm = row.split()
        assert int(objects) >= 3 and min(map(float, shares)) > 0.8 and float(support_cm) < 3
    assert source == "map"


def test_models_are_asked_for_in_everyday_words():
    names = "ycb_b_toy_airplane", "can (resized)", "shears", "gso_dino_3", "gadget"
    assert list(map(words_for, names)) == ["toy airplane", "can", "scissors", "dino", ""]
