name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  wheels:
    name: make test
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y libosmesa6
      - run: .ci/run

  library:
    name: pip alone
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install and ask, as docs/install.md says
        run: |
          tools/doc-commands docs/install.md "The library alone" 1 > /tmp/install.sh
          bash -ex /tmp/install.sh

  floors:
    name: the oldest libraries
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: |
          pip install uv 'pytest<9' hypothesis
          uv pip install --system --resolution lowest-direct --editable .
          pytest test/test_replay.py test/sensors test/memory/test_{commands,files,forgetting,photo_search}.py

  stock:
    name: colcon on ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=1g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install and build, as docs/install.md says
        run: |
          . /opt/ros/${{ matrix.distro }}/setup.bash
          # A desktop install of ROS brings the system's scipy, which is built for NumPy 1.
          apt-get update && apt-get install -y iproute2 python3-scipy
          rosdep update --rosdistro ${{ matrix.distro }}
          mkdir -p ~/ros2_ws/src && cp -a . ~/ros2_ws/src/egomem_ros
          tools/doc-commands docs/install.md "On ROS 2" 1 > /tmp/install.sh
          bash -ex /tmp/install.sh
      - name: Launch, as docs/install.md says, and find the demo's shoe
        env:
          ROS_LOCALHOST_ONLY: "1"
        run: |
          tools/doc-commands docs/install.md "On ROS 2" 2 > /tmp/launch.sh
          . ~/egomem/bin/activate && . ~/ros2_ws/install/setup.bash
          egomem replay demo/bag --memory /tmp/first.db
          setsid bash -e /tmp/launch.sh &
          trap "kill -- -$!" EXIT
          timeout 300 ros2 run egomem_ros egomem play demo/bag
          ros2 run egomem_ros egomem find --json --image demo/query.jpg | grep '"code": "found"'
      - name: Test the installed package
        run: |
          . ~/egomem/bin/activate && . ~/ros2_ws/install/setup.bash
          # ROS's cv_bridge, which the conformance tests and the example use, is built for NumPy 1 and OpenCV 4.
          pip install ~/ros2_ws/src/egomem_ros 'numpy<2' 'opencv-python-headless<5' 'pytest<8' hypothesis
          # Python's -m would put the checkout before the installed package.
          python3 -c 'import sys, pytest; sys.path.remove(""); sys.exit(pytest.main())' test/nodes test/sensors
