"""`egomem probe` on live topics."""

import threading


def test_it_describes_a_live_camera_and_prints_its_launch_line(rig, scene):
    records = scene.cut(0, 2, prefix=rig.namespace)
    player, stop = rig.player(records), threading.Event()

    def loop():
        while not stop.is_set():
            player.play(records, 1)

    camera = threading.Thread(target=loop)
    camera.start()
    try:
        rig.command("probe", "probe", "--seconds", "6")
        status, text = rig.finish("probe")
    finally:
        stop.set()
        camera.join()
    assert status == 0, text
    assert f"Camera: {rig.namespace}{scene.inputs.colour}" in text and "TF chain: map -> " in text
    assert "reliable, transient local" in text and f"egomem.launch.py namespace:={rig.namespace[1:]}\n" in text
