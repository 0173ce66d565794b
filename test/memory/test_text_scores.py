"""The judge, on made-up embeddings in which each word has an axis of its own."""

import numpy as np
import pytest

from egomem_ros.geometry import normalised
from egomem_ros.retrieval.text_index import framings
from egomem_ros.retrieval.text_scores import COLOURED, COLOURS, Judge, captions
from egomem_ros.retrieval.text_search import Candidate, latest_first
from egomem_ros.retrieval.vocabulary import Kind, read_vocabulary
from egomem_ros.settings import SettingsError

KINDS = [
    Kind("mug", "mug", "cup", 0.09),
    Kind("teacup", "teacup", "cup", 0.09),
    Kind("beaker", "cup", "cup", 0.09),
    Kind("keys", "keys", "keys", 0.09, "gear"),
    Kind("keyboard", "keyboard", "keyboard", 0.45, "gear"),
    Kind("wall", "", "", 0),
]
WORDS = list(dict.fromkeys([*(kind.name for kind in KINDS), *COLOURS, *COLOURED]))


def text(words):
    return normalised(np.array([word in words.rstrip(".").split() for word in WORDS] + [0], np.float32))


def looks(size=0.0, **cosines):
    """SigLIP's cosines are about 0.05 for a wrong name, and 0.14 for a right one."""
    return np.array([*(cosines.get(word, 0.05) for word in WORDS), 0.9, size], np.float32)


JUDGE = Judge(KINDS, np.array([text(each) for each in captions(KINDS)]))


def log_odds(words, thing):
    return (JUDGE.evidence(thing[None]) @ JUDGE.query(text(words))).item()


def test_a_text_is_refused_if_another_name_or_size_fits_far_better():
    assert log_odds("keys", looks(keys=0.1)) > 0 > log_odds("keys", looks(keys=0.1, keyboard=0.15))
    unclear = {"keys": 0.1, "keyboard": 0.12}
    assert log_odds("keys", looks(0.08, **unclear)) > 0 > log_odds("keys", looks(0.4, **unclear))


@pytest.mark.parametrize(
    ("thing", "label"),
    [
        (looks(mug=0.14, white=0.12), "white mug"),
        (looks(mug=0.14), "mug"),
        (looks(mug=0.14, teacup=0.14, beaker=0.14), "cup"),
        (looks(0.4, keys=0.13, keyboard=0.12), "keyboard"),
        (looks(keys=0.12, keyboard=0.12, wall=0.12), "gear"),
        (looks(mug=0.1, wall=0.12, white=0.12), ""),
    ],
)
def test_a_label_says_no_more_than_is_sure(thing, label):
    assert JUDGE.label(thing) == label


@pytest.mark.parametrize(
    ("later_odds", "later_looks", "missing", "first"),
    [(4.5, "keys", True, 2), (2, "mug", True, 2), (2, "keys", True, 1), (4.5, "mug", False, 1), (-1, "mug", True, 1)],
)
def test_a_thing_that_has_gone_gives_way_to_an_equally_good_later_one(later_odds, later_looks, missing, first):
    both = [Candidate(1, 5, text("mug"), 10, missing), Candidate(2, later_odds, text(later_looks), 20, False)]
    best, second = latest_first(both)
    assert best.stay_id == first and best.log_odds >= second.log_odds


def test_of_three_sightings_of_one_thing_the_last_comes_first():
    three = [Candidate(n, 9 - n, text("mug"), n, n < 3) for n in (1, 2, 3)]
    assert [each.stay_id for each in latest_first(three)] == [3, 2, 1]


def test_views_that_came_by_a_wrong_link_do_not_rename_a_thing():
    views = np.array([looks(keys=0.12), looks(mug=0.16), looks(mug=0.16)])[:, :-1]
    labels = [
        JUDGE.label(JUDGE.looks(views, [500, 2000, 2000], np.array(here), 0))
        for here in ([True] * 3, [True, False, False])
    ]
    assert labels == ["mug", "keys"]


def test_an_oblong_thing_is_also_shown_without_its_neighbours():
    square = np.zeros((130, 130, 3), np.uint8)
    assert len(framings(square, (0, 0, 50, 45))) == 1
    assert np.flatnonzero(framings(square, (0, 0, 50, 10))[1][:, 0, 0] == 0)[[0, -1]].tolist() == [40, 89]


def test_a_user_adds_names_and_replaces_shipped_ones(tmp_path):
    (file := tmp_path / "words").write_text("# lab\n\ntool > pipette ~25\nglassware: beaker ~0.5 cm, (flask), Mug\n")
    shipped, kinds = read_vocabulary(""), read_vocabulary(str(file))
    assert len(shipped) > 800 and Kind("mug", "mug", "cup", 0.09, "kitchenware") in set(shipped) - set(kinds)
    assert set(kinds) - set(shipped) == {
        Kind("pipette", "pipette", "pipette", 0.25, "tool"),
        Kind("glassware", "glassware", "glassware", 0),
        Kind("beaker", "beaker", "glassware", 0.005),
        Kind("flask", "glassware", "glassware", 0),
        Kind("Mug", "Mug", "glassware", 0),
    }


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No such file"),
        (b"\xff\xfe", "not UTF-8"),
        (b"mug\nbell\x07", "line 2"),
        (b"x" * 101, "at most 100"),
        (b"x\n" * 5001, "5001 names"),
        (b"\n" * 1_000_001, "1000000 bytes"),
    ],
    ids=range(6),
)
def test_a_bad_vocabulary_is_refused_in_a_line(content, said, tmp_path):
    if content:
        (tmp_path / "words").write_bytes(content)
    with pytest.raises(SettingsError, match=said):
        read_vocabulary(str(tmp_path / "words"))
