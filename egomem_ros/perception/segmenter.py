"""Masks from SAM 2.1, prompted with boxes."""

from dataclasses import replace

import torch
from transformers import Sam2Model, Sam2Processor

from egomem_ros.networks import hub
from egomem_ros.networks.runtime import choose_device
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Instance


class Segmenter:
    def __init__(self, settings: PerceptionSettings) -> None:
        self.device = choose_device(settings)
        self.half = self.device == "cuda" and settings.precision == "auto"
        self.processor = hub.load(Sam2Processor, settings.mask_model)
        self.model = hub.load(Sam2Model, settings.mask_model).to(self.device).eval()

    @torch.inference_mode()
    def refine(self, frame: Frame, instances: list[Instance]) -> list[Instance]:
        """Returns the instances with SAM's masks; one in whose box SAM finds nothing stays as it was."""
        boxes = [[list(instance.box) for instance in instances]]
        inputs = self.processor(images=frame.colour, input_boxes=boxes, return_tensors="pt").to(self.device)
        with torch.autocast(self.device, torch.float16, enabled=self.half):
            logits = self.model(**inputs, multimask_output=False).pred_masks.float()
        masks = self.processor.post_process_masks(logits, inputs["original_sizes"])[0][:, 0].cpu().numpy()
        refined = []
        for instance, mask in zip(instances, masks):
            x0, y0, x1, y1 = instance.box
            inside = mask[y0:y1, x0:x1]
            refined.append(replace(instance, mask=inside) if inside.any() else instance)
        return refined
