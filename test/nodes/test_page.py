"""`egomem serve` beside a running memory node."""

import json
import os

from memory.diary import Diary
from views.home import CAFE, COUNT, ask, furnish, serving

from egomem_ros.queries import Query


def test_it_finds_the_nodes_file_and_asks_and_corrects_through_the_services(rig, tmp_path):
    with Diary(rig.memory) as diary:
        furnish(diary)
    rig.launch(nodes="memory", memory=os.path.relpath(rig.memory))
    rig.says("memory_node", "no tracker_node is connected")
    (elsewhere := tmp_path / "a" / "b").mkdir(parents=True)
    with serving(cwd=elsewhere, env=os.environ | {"ROS_NAMESPACE": rig.namespace}) as address:

        def call(path, body=None):
            status, answer, _ = ask(address, f"/api/{path}", body and json.dumps(body))
            return status, json.loads(answer)

        assert call("things")[1]["total"] == COUNT
        assert call("tell", {"action": "merge", "id": CAFE, "other": 20})[1]["id"] == CAFE
        assert call("things")[1]["total"] == COUNT - 1
        assert rig.client.find(Query(object_id=20)).matches[0].name == "Café"
        assert call("ask?text=caf%C3%A9", "")[1]["matches"] == [CAFE]
        assert call("object?id=20")[1]["name"] == "Café"
        assert "plain text" in call("tell", {"action": "name", "id": CAFE, "name": "\x1b"})[1]["message"]
