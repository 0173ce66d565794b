"""Outlines the people in a photo: DETR finds them and what they hold, and SAM 2.1 draws both."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoConfig, DetrForObjectDetection, Sam2Model

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.segments import IGNORED, PERSON
from egomem_ros.lab.discovery.vocabulary import Kind, detected_kind
from egomem_ros.lab.optimiser import cpu_autocast
from egomem_ros.networks import hub
from egomem_ros.networks.descriptor_network import Normalise

SAM, DETR = "facebook/sam2.1-hiera-tiny", "facebook/detr-resnet-50"
SIDE = 512  # half of SAM's own, for a quarter of the time
SURE, POSSIBLE = 0.85, 0.4  # DETR's scores
MOST_BOXES = 12
THING = 1


class Teacher:
    def __init__(self) -> None:
        config = hub.load(AutoConfig, SAM)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        self.sam, self.detr = hub.load(Sam2Model, SAM, config=config), hub.load(DetrForObjectDetection, DETR)
        self.normalise = Normalise()

    @torch.inference_mode()
    def label(self, rgb: Array) -> Array:
        """Returns SIDE by SIDE labels of the whole photo: 0, THING, PERSON, or IGNORED where there may be a person."""
        image = torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255
        image = self.normalise(functional.interpolate(image, (SIDE, SIDE), mode="bilinear", antialias=True))
        image = image.contiguous(memory_format=torch.channels_last)
        boxes, scores, names = self._detect(image)
        labels = np.zeros((SIDE, SIDE), np.uint8)
        people = [n for n, name in enumerate(names) if name == "person"]
        sure = [n for n in people if scores[n] > SURE][:MOST_BOXES]
        if sure:
            things = [n for n, name in enumerate(names) if detected_kind(name) == Kind.PORTABLE and scores[n] > SURE]
            logits = self._outline(image, boxes[sure + things[:4]])
            bodies, held = logits[: len(sure)].max(0), logits[len(sure) :].max(0, initial=-9)
            labels[bodies > -1] = IGNORED
            labels[bodies > 0] = PERSON
            labels[held > 0] = THING
        for x0, y0, x1, y1 in boxes[[n for n in people if n not in sure]].int().tolist():
            window = labels[y0:y1, x0:x1]
            if np.count_nonzero(window == PERSON) < 0.2 * window.size:  # else it repeats a sure box
                window[window == 0] = IGNORED
        return labels

    def _detect(self, image: Tensor) -> tuple[Tensor, Tensor, list[str]]:
        """Returns boxes in pixels, best first, with their scores and COCO classes."""
        with cpu_autocast():
            found = self.detr(image)
        scores, classes = found.logits[0].float().softmax(-1)[:, :-1].max(-1)
        centres, sizes = found.pred_boxes[0].float().split(2, dim=-1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1).clamp(0, 1) * SIDE
        kept = scores.argsort(descending=True)[: int((scores > POSSIBLE).sum())]
        return boxes[kept], scores[kept], [self.detr.config.id2label[n] for n in classes[kept].tolist()]

    def _outline(self, image: Tensor, boxes: Tensor) -> Array:
        with cpu_autocast():
            logits = self.sam(image, input_boxes=boxes[None], multimask_output=False).pred_masks[0]
        return functional.interpolate(logits.float(), (SIDE, SIDE), mode="bilinear")[:, 0].numpy()
