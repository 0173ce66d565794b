"""Installs the library and the `egomem` command without ROS. colcon builds from CMakeLists.txt instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse(Path(__file__).with_name("package.xml"))
# Beside ROS, pip keeps any library of the system that meets its floor. So no floor admits a build for NumPy 1 alone.
detectors = ["timm>=1.0.15", "torchvision>=0.20"]
extras = {
    "detectors": detectors,
    "lab": ["matplotlib>=3.9", "mujoco>=4.2", "psutil>=5.9", "scikit-learn>=1.5", *detectors],
    "ray": ["ray>=2.40"],
}
extras["test"] = [
    *sorted({name for names in extras.values() for name in names}),
    *("hypothesis", "motmetrics", "mypy", "playwright", "pytest<9", "ruff", "types-PyYAML", "types-tqdm"),
]
extras["mcp"] = ["mcp>=2.4"]
extras["test"].append("mcp>=2.4; python_version >= '3.11'")
extras["bytetrack"] = ["trackers>=2.6"]  # apart, as it brings a second OpenCV

setup(
    name="egomem_ros",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["egomem_ros*"]),
    package_data={"": ["config/*", "weights/*", "assets/*", "*.txt"]},
    install_requires=[
        "av>=14",
        "backports.zstd>=1; python_version < '3.14'",
        "huggingface_hub>=1.3",
        "lz4>=4.3",
        "numpy>=1.26",
        "onnx>=1.17",  # torch's exporter imports it
        "onnxruntime>=1.19",
        "opencv-python-headless>=4.10.0.84",
        "pillow>=11.3",  # the first whose wheels read AVIF
        "pillow-heif>=1",
        "PyYAML>=6.0.1",
        "rosbags>=0.11",
        "safetensors>=0.4.3",
        "scipy>=1.13",
        "starlette>=0.49",
        "tokenizers>=0.22.1",
        "torch>=2.5",
        "tqdm>=4.66",
        "transformers>=5",
        "uvicorn>=0.30",
    ],
    extras_require=extras,
    entry_points={"console_scripts": ["egomem = egomem_ros.cli.main:main"]},
)
