"""ESOM's relevance classifier: would a photo of the object match this view?"""

from egomem_ros.records import Descriptor


def relevance(descriptor: Descriptor, pixels: int, whole: bool, sharpness: float) -> float:
    return float(pixels / (pixels + 600) * (1.0 if whole else 0.5) * (0.7 + 0.3 * sharpness))
