import numpy as np
import pytest
from safetensors.numpy import save_file

from egomem_ros.geometry import normalised
from egomem_ros.lab.retrieval import searches, siamese
from egomem_ros.lab.retrieval.examples import Examples
from egomem_ros.lab.retrieval.fitting import fit
from egomem_ros.networks.photo_scorer import StayViews, linear, load_matcher, relevance_features
from egomem_ros.records import REID_SIZE

AXES = np.eye(64)


def scores(*stays, objects=30):
    """Takes the object of each stay, and its one view's cosine with the photo."""
    views = [cosine * AXES[0] + (1 - cosine**2) ** 0.5 * AXES[n] for n, (_, cosine) in enumerate(stays, 1)]
    shortlist = [StayViews(owner, view[None], np.array([2000])) for (owner, _), view in zip(stays, views)]
    return load_matcher("", 384).colour(AXES[:1], shortlist, objects)


def test_another_stay_of_the_object_is_support_and_one_of_another_object_is_a_rival():
    alone, supported, rivalled = (scores((1, 0.72), *others)[0] for others in ([], [(1, 0.7)], [(2, 0.7)]))
    assert rivalled < alone < supported


def test_a_wrongly_linked_stay_neither_hides_the_right_one_nor_gains_its_score():
    right, wrong = scores((1, 0.9), (1, 0.3))
    assert right > 0.5 > wrong


def test_a_thing_under_two_ids_is_still_found():
    assert scores((1, 0.88), (2, 0.88)).min() > 0.5


def test_a_match_counts_for_less_in_a_crowd_of_look_alikes():
    crowd = [(n, 0.7) for n in range(2, 12)]
    assert scores((1, 0.75), *crowd, objects=1000)[0] < scores((1, 0.75), crowd[0])[0] / 2


def test_fitting_learns_to_ignore_a_nuisance_and_to_distrust_small_views(monkeypatch, tmp_path):
    monkeypatch.setattr(searches, "MEMORIES", [(30, 0)])
    monkeypatch.setattr(siamese, "STEPS", 60)
    rng, count = np.random.default_rng(0), 90
    (looks, new_looks), nuisance = rng.normal(size=(2, count, 1, 160)), rng.normal(size=(2, 160))

    def described(noise, looks=looks):
        rows = looks + 4 * rng.normal(size=(count, len(noise), 2)) @ nuisance
        rows += noise[:, None] * rng.normal(size=rows.shape)
        return np.dstack(
            [normalised(rows[..., :100]), normalised(rows[..., 100:]), np.zeros((count, len(noise), REID_SIZE))]
        )

    pixels = np.tile([100, 4000, 4000], (count, 2))
    views, photos, whole = described(np.where(pixels[0] < 1000, 4, 0.4)), described(np.array([0.4])), pixels > 0
    examples = Examples(100, np.arange(count) % 3, views, pixels, whole, list(photos), list(photos), views[0, :0])
    fitted, figures = fit(examples, 0)
    assert np.mean((photos[:, 0] @ np.vstack(views).T).argmax(axis=1) // 6 == np.arange(count)) < 0.7
    # Of things that the fit has never seen, a memory holds the first 30.
    stored = map(fitted.project, described(np.where(pixels[0] < 1000, 4, 0.4), new_looks)[:30])
    stays = [StayViews(number, own, pixels[0]) for number, own in enumerate(stored)]
    scores = np.array(
        [fitted.colour(fitted.project(each), stays, 30) for each in described(np.array([0.4]), new_looks)]
    )
    assert np.mean((scores[:30].argmax(axis=1) == np.arange(30)) & (scores[:30].max(axis=1) >= 0.5)) > 0.8
    assert np.mean(scores[30:].max(axis=1) < 0.5) > 0.9
    assert figures["30, ESOM's Siamese"]["first"] > figures["30, ESOM's cosine"]["first"] + 0.2
    save_file(fitted.tensors(), tmp_path / "weights")
    matcher = load_matcher(str(tmp_path / "weights"), 100)
    assert matcher.project(views[0]) == pytest.approx(fitted.project(views[0]), abs=1e-4)
    small, large = linear(relevance_features(pixels[0], whole[0], views[0, :, :100]), matcher.relevance)[:2]
    assert small < large
