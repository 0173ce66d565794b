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
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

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
        with:
          path: src/egomem_ros
      - name: Install and build, as docs/install.md says
        run: |
          . /opt/ros/${{ matrix.distro }}/setup.bash
          apt-get update && apt-get install -y iproute2
          rosdep update --rosdistro ${{ matrix.distro }}
          rosdep install --from-paths src --ignore-src -y
          colcon build
          python3 -m venv --system-site-packages ~/egomem && . ~/egomem/bin/activate
          pip install --upgrade pip
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          # ROS's cv_bridge, which the conformance tests and the example use, is built for NumPy 1 and OpenCV 4.
          pip install ./src/egomem_ros 'numpy<2' 'opencv-python-headless<5' 'pytest<8' hypothesis
      - name: Test the installed package
        run: |
          . install/setup.bash && . ~/egomem/bin/activate
          egomem replay src/egomem_ros/demo/bag --memory /tmp/first.db
          cd src/egomem_ros
          # Python's -m would put the checkout before the installed package.
          python3 -c 'import sys, pytest; sys.path.remove(""); sys.exit(pytest.main())' test/nodes test/sensors
