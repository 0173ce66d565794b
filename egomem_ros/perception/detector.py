"""Boxes and labels from any object detector that transformers can load."""

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from egomem_ros.geometry import box_ious
from egomem_ros.networks import hub
from egomem_ros.networks.runtime import choose_device
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Instance

DUPLICATE_IOU = 0.7


class HubDetector:
    def __init__(self, settings: PerceptionSettings) -> None:
        self.threshold, self.device = settings.detector_threshold, choose_device(settings)
        self.processor = hub.load(AutoImageProcessor, settings.detector_model)
        self.model = hub.load(AutoModelForObjectDetection, settings.detector_model).to(self.device).eval()

    @torch.inference_mode()
    def detect(self, frame: Frame) -> list[Instance]:
        height, width = frame.colour.shape[:2]
        # A model that takes any size gets the frame as it is: scaling it up costs threefold and adds no detail.
        resize = not self.processor.size.get("shortest_edge")
        inputs = self.processor(images=frame.colour, do_resize=resize, return_tensors="pt").to(self.device)
        (found,) = self.processor.post_process_object_detection(
            self.model(**inputs), threshold=self.threshold, target_sizes=[(height, width)]
        )
        boxes = found["boxes"].cpu().numpy().round().clip(0, [width, height] * 2).astype(int)
        scores, labels = found["scores"].tolist(), found["labels"].tolist()
        overlaps = box_ious(boxes, boxes)
        kept: list[int] = []
        for n in np.argsort(scores)[::-1]:
            if not (overlaps[n, kept] > DUPLICATE_IOU).any():
                kept.append(n)
        names = self.model.config.id2label
        return [Instance(tuple(boxes[n].tolist()), None, scores[n], names[labels[n]]) for n in kept]
