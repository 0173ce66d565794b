"""Installs the library and the `egomem` command without ROS. colcon builds from CMakeLists.txt instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse(Path(__file__).with_name("package.xml"))
extras = {
    "detectors": ["timm", "torchvision"],
    "lab": ["matplotlib", "mujoco>=4.2", "psutil", "scikit-learn", "timm", "torchvision"],
    "ray": ["ray"],
}
extras["test"] = [
    *sorted({name for names in extras.values() for name in names}),
    *("hypothesis", "motmetrics", "mypy", "pytest<9", "ruff", "types-PyYAML", "types-tqdm"),
]
extras["bytetrack"] = ["trackers"]  # apart, as it brings a second OpenCV

setup(
    name="egomem_ros",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["egomem_ros*"]),
    package_data={"": ["config/*", "weights/*", "*.html", "*.js"]},
    install_requires=[
        "av",
        "backports.zstd; python_version < '3.14'",
        "huggingface_hub",
        "lz4",
        "numpy>=1.25",
        "onnx",  # torch's exporter imports it
        "onnxruntime",
        "opencv-python-headless",
        "pillow>=11.3",  # the first whose wheels read AVIF
        "pillow-heif",
        "PyYAML",
        "rosbags>=0.11",
        "safetensors",
        "scipy",
        "tokenizers",
        "torch>=2.5",
        "tqdm",
        "transformers>=5",
    ],
    extras_require=extras,
    entry_points={"console_scripts": ["egomem = egomem_ros.cli.main:main"]},
)
