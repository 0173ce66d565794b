"""Starts the three nodes, plays the demo recording to them, and asks where the shoe is now."""

import tempfile
from pathlib import Path

from egomem_ros.errors import EgomemError
from egomem_ros.nodes.client import Client
from egomem_ros.nodes.tools.local import Processes, executable, keep_to_this_machine, private_namespace, settle
from egomem_ros.nodes.tools.monitor import Monitor
from egomem_ros.queries import Query
from egomem_ros.views.picture import save_answers
from egomem_ros.views.words import event_table

DEMO = Path(__file__).parents[1] / "demo"


def main() -> int:
    keep_to_this_machine()
    picture = DEMO / "out" / "answer.png"
    with tempfile.TemporaryDirectory() as folder, Client(private_namespace()) as client, Processes() as processes:
        monitor, namespace = Monitor(client.node), client.node.get_namespace()
        print("Starting perception_node, tracker_node and memory_node.", flush=True)
        processes.launch(namespace=namespace, memory=Path(folder) / "memory.db", drop_frames=False, text_model="none")
        settle(processes, monitor)

        print("Playing demo/bag, in which a shoe is moved while the camera looks away.", flush=True)
        processes.start("play", [executable("egomem"), "play", DEMO / "bag", "--ros-args", "-r", f"__ns:={namespace}"])
        processes.wait_until(lambda: processes.running["play"].poll() == 0, "the end of the recording", 900)
        settle(processes, monitor)

        print(f"The memory holds {len(client.objects())} objects. Calling /find_object with demo/query.jpg:\n")
        query = Query(image=(DEMO / "query.jpg").read_bytes(), include_images=True)
        answer = client.find(query)
        print(answer.message, end="\n\n")
        if answer.matches:
            print(event_table(client.history(answer.matches[0].object_id)), end="\n\n")
        picture.parent.mkdir(exist_ok=True)
        save_answers(picture, [("query.jpg", query, answer)], client.objects())
        print(f"The picture is in {picture}")
    return 0 if answer.matches else 1


if __name__ == "__main__":
    try:
        raise SystemExit(main())
    except EgomemError as error:
        raise SystemExit(f"demo: {error}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
