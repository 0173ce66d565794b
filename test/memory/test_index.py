import numpy as np

from egomem_ros.retrieval.index import Index


def test_the_index_follows_additions_changes_and_removals(diary):
    index = Index("summaries", "stay_id", lambda vectors: vectors[:, :384])

    def best(view, among=None):
        diary.memory.flush()
        with diary.memory._database.transaction() as db:
            index.refresh(db)
        return index.search(view.descriptor.feature[None], among)[0].tolist()

    for object_id in range(1, 30):
        diary.show({object_id: None})
        assert best(diary.views[-1])[0] == object_id
    diary.show({3: None})
    assert best(diary.views[-1])[0] == 3
    diary.memory.forget(1)
    diary.show({30: None}, changes={9: {"folded_into": 4}})
    assert sorted(best(diary.views[8])) == [n for n in range(2, 31) if n != 9]
    assert [best(diary.views[n])[0] for n in (8, 27, 28)] == [4, 28, 29]
    assert best(diary.views[5], among=[2, 6]) == [6, 2]


def test_an_empty_index_finds_nothing():
    assert not len(Index("summaries", "stay_id", np.asarray).search(np.ones((1, 4)), None)[0])
