"""The real SigLIP takes a minute to export and 1.5 GB to download, so these tests run a tiny, untrained one."""

import sqlite3
import time

import numpy as np
import pytest
from memory.diary import Diary

from egomem_ros.errors import EgomemError
from egomem_ros.memory.finder import Finder
from egomem_ros.networks.crops import square_crop
from egomem_ros.queries import Code, Query
from egomem_ros.retrieval.text_model import CropEncoder, TextEncoder, recipes
from egomem_ros.sensors.images import decode_image, encode_jpeg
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
        for recipe in recipes(str(folder)):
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

    settings = load_settings(text_model=tiny[0], device="cpu")
    jpeg = encode_jpeg(np.random.default_rng(0).integers(0, 256, (40, 30, 3), np.uint8), 90)
    pixels = torch.tensor(square_crop(decode_image(jpeg), None, 32)).permute(2, 0, 1)[None] / 127.5 - 1
    with torch.no_grad():
        whole = tiny[1](torch.tensor([[2, 3, 4, 2, 5, 6, 7] + [0] * 57]), pixels)
    assert np.allclose(TextEncoder(settings)("My RED mug"), whole.text_embeds[0].numpy(), atol=1e-5)
    assert np.allclose(CropEncoder(settings)(jpeg), whole.image_embeds[0].numpy(), atol=1e-5)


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
