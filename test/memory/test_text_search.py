"""The real SigLIP takes a minute to export and 1.5 GB to download, so these tests run a tiny, untrained one."""

import sqlite3
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from memory.diary import Diary

from egomem_ros.cli.main import main
from egomem_ros.errors import EgomemError
from egomem_ros.memory.finder import Finder
from egomem_ros.queries import Code, Query
from egomem_ros.retrieval.text_model import TextModel, recipes
from egomem_ros.settings import load_settings

WORDS = ["<pad>", "<unk>", "a", "photo", "of", "red", "mug", "."]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    import tokenizers
    import torch
    from transformers import SiglipConfig, SiglipModel

    from egomem_ros.networks.conversions import claim
    from egomem_ros.networks.export import export

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("siglip")
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = SiglipModel(SiglipConfig(text_config={**size, "vocab_size": 8}, vision_config={**size, "image_size": 32}))
    model.eval().save_pretrained(folder)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.enable_padding(length=64)
    tokenizer.save(str(folder / "tokenizer.json"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        for recipe in (replace(each, quantised=part) for each in recipes(str(folder)) for part in ("", each.quantised)):
            claim(repr(recipe), recipe.key())
            export(recipe, recipe.key())  # here, where torch is already imported
        yield str(folder), model


def settled(finder, text):
    """Returns the answer, and the codes that came before it."""
    codes, deadline = set(), time.monotonic() + 300
    while (answer := finder.find(Query(text=text, max_results=10))).code is Code.STILL_INDEXING:
        assert time.monotonic() < deadline
        codes.add(answer.code)
        time.sleep(0.05)
    return answer, codes


def test_the_separate_towers_agree_with_the_whole_model(tiny):
    import torch

    square = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    pixels = torch.tensor(square).permute(2, 0, 1)[None] / 127.5 - 1
    with torch.no_grad():
        whole = tiny[1](torch.tensor([[2, 3, 4, 2, 5, 6, 7] + [0] * 57]), pixels)
    for precision, error in (("fp32", 1e-5), ("auto", 0.02)):
        model = TextModel(load_settings(text_model=tiny[0], device="cpu", precision=precision))
        assert np.allclose(model.text(["A photo of a RED mug."]), whole.text_embeds[0].numpy(), atol=error)
        assert np.allclose(model.picture([square]), whole.image_embeds[0].numpy(), atol=error)


def test_a_vocabulary_is_embedded_once_and_again_if_its_cache_is_damaged(tiny):
    model = TextModel(load_settings(text_model=tiny[0]))
    first = model.vocabulary(["red", "mug"])
    (file,) = Path(tiny[0], "cache", "egomem", "vocabulary").iterdir()
    written = file.stat().st_ino
    assert np.array_equal(model.vocabulary(["mug", "red"]), first[::-1]) and file.stat().st_ino == written
    file.write_bytes(file.read_bytes()[:-100])
    assert np.array_equal(model.vocabulary(["red", "mug"]), first)
    assert np.allclose(first[1], model.text(["mug"]), atol=1e-3)


def test_objects_are_indexed_in_the_background_newest_first_and_once(tiny, path):
    with Diary(path, text_model=tiny[0], match_threshold=0) as diary:
        for object_id in (2, 3, 1):
            diary.show({object_id: None})
        diary.memory.flush()
        with sqlite3.connect(path) as db:  # what another text model has left behind
            db.execute("INSERT INTO text_embeddings VALUES (NULL, 2, 1, '', x'0000')")
        with Finder(diary.settings) as finder:
            answer, before = settled(finder, "red mug")
            assert before == {Code.STILL_INDEXING} and len(answer.matches) == 3
            assert diary.column("SELECT object_id FROM text_embeddings ORDER BY revision") == [1, 3, 2]
            diary.show({4: None})
            diary.memory.forget(3)
            deadline = time.monotonic() + 60
            while {match.object_id for match in settled(finder, "red mug")[0].matches} != {1, 2, 4}:
                assert time.monotonic() < deadline
        stored = diary.column("SELECT revision FROM text_embeddings")
        with Finder(load_settings(memory=str(path), text_model=tiny[0], match_threshold=0)) as finder:
            assert len(settled(finder, "giraffe " * 100)[0].matches) == 3
        assert diary.column("SELECT revision FROM text_embeddings") == stored


def test_a_model_that_cannot_be_loaded_is_an_error_and_never_not_seen(path, tmp_path):
    with Diary(path, text_model=str(tmp_path)) as diary, Finder(diary.settings) as finder:
        diary.show({1: None})
        with pytest.raises(EgomemError, match="not a SigLIP 2 model"):
            settled(finder, "red mug")


def test_list_fills_in_labels_from_the_users_vocabulary_and_follows_links(tiny, path, tmp_path, capsys):
    """Any model is sure of a general name that stands over most of the vocabulary."""
    (words := tmp_path / "words.txt").write_text("<b>part</b>: " + ", ".join(f"red {n}" for n in range(2000)))
    with Diary(path) as diary:
        diary.show({1: None, 2: None})
    flags = "--memory", str(path), "--text-model", tiny[0], "--vocabulary", str(words)
    assert main(["list", *flags]) == 0 and capsys.readouterr().out.count("<b>part</b>") == 2
    with Diary(path) as again:
        again.stays, again.frame = diary.stays, diary.frame
        embedded = again.column("SELECT vector FROM text_views")
        again.link(2, 1, parent=1)
        assert again.match(1).label == ""
        assert main(["list", *flags]) == 0 and "<b>part</b>" in again.match(1).label
        assert again.column("SELECT vector FROM text_views") == embedded


def test_without_a_text_model_names_still_work_and_list_goes_on(path, tmp_path, capsys, caplog):
    with Diary(path, text_model="none") as diary:
        diary.show({1: None})
        diary.memory.name(1, "Bob")
        assert [diary.find(text=text).code for text in ("where is Bob?", "mug")] == [Code.FOUND, Code.BAD_QUERY]
    assert main(["list", "--memory", str(path), "--text-model", str(tmp_path)]) == 0
    assert "Bob" in capsys.readouterr().out and "some objects have no label" in caplog.text
