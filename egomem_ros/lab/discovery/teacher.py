"""Cuts a photo into segments with SAM 2.1, and asks DETR and SigLIP 2 what they are."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import nms
from transformers import AutoTokenizer, DetrForObjectDetection, Sam2Model, SiglipTextModel, SiglipVisionModel

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.segments import SIDE, Segments
from egomem_ros.lab.discovery.vocabulary import NAMES, PHRASES, Kind
from egomem_ros.networks import hub
from egomem_ros.networks.descriptor_network import Normalise

SAM, DETR, SIGLIP = "facebook/sam2.1-hiera-tiny", "facebook/detr-resnet-50", "google/siglip2-base-patch16-224"
GRID, EXTRA_POINTS = 13, 87
MOST_SEGMENTS = 80
LEAST_AREA = 30  # of SIDE by SIDE
SIGLIP_SHARPNESS = 100.0


@torch.inference_mode()
def phrase_features() -> Array:
    """Returns a unit vector for each of the vocabulary's phrases."""
    texts = [f"a photo of a {name.lower()}." for name in NAMES]
    tokens = hub.load(AutoTokenizer, SIGLIP)(texts, padding="max_length", max_length=64, return_tensors="pt")
    features = hub.load(SiglipTextModel, SIGLIP)(tokens.input_ids).pooler_output
    return functional.normalize(features, dim=-1).numpy()


class Teacher:
    def __init__(self, phrases: Array, device: str) -> None:
        self.device, self.dtype = device, torch.float16 if device == "cuda" else torch.float32
        self.prompts_at_once = 256 if device == "cuda" else 16
        self.normalise = Normalise().to(device)
        self.sam = hub.load(Sam2Model, SAM).to(device, self.dtype)
        self.detr = hub.load(DetrForObjectDetection, DETR).to(device)
        self.siglip = hub.load(SiglipVisionModel, SIGLIP).to(device, self.dtype)
        self.phrases = torch.from_numpy(phrases).to(device)
        kinds = torch.tensor([kind for kind, names in PHRASES.items() for _ in names], device=device)
        self.kinds = functional.one_hot(kinds, len(Kind)).float()

    @torch.inference_mode()
    def segment(self, rgb: Array) -> Segments:
        image = torch.from_numpy(rgb).to(self.device).permute(2, 0, 1)[None] / 255
        square = functional.interpolate(image, (4 * SIDE, 4 * SIDE), mode="bilinear")
        embeddings = self.sam.get_image_embeddings(self.normalise(square).to(self.dtype))
        boxes, scores, labels = self._detect(image)
        masks = self._anything(embeddings)
        if labels:
            detected = self._in_boxes(embeddings, boxes)
            masks = torch.cat([detected, masks[_ious(masks, detected).amax(1) < 0.8]])
        padding = len(masks) - len(labels)
        odds, best = self._name(image, masks)
        return Segments(
            masks.cpu().numpy(), odds, best, np.array(labels + [""] * padding), np.pad(scores, (0, padding))
        )

    def _detect(self, image: Tensor) -> tuple[Tensor, Array, list[str]]:
        """Returns boxes in SAM's pixels, with their scores and COCO classes."""
        found = self.detr(self.normalise(functional.interpolate(image, (704, 832), mode="bilinear")))
        scores, classes = found.logits[0].softmax(-1)[:, :-1].max(-1)
        centres, sizes = found.pred_boxes[0].split(2, dim=-1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1).clamp(0, 1) * 4 * SIDE
        kept = nms(boxes, scores, 0.75)
        kept = kept[scores[kept] > 0.5][: MOST_SEGMENTS // 2]
        return boxes[kept], scores[kept].cpu().numpy(), [self.detr.config.id2label[n] for n in classes[kept].tolist()]

    def _in_boxes(self, embeddings: list[Tensor], boxes: Tensor) -> Tensor:
        found = self.sam(image_embeddings=embeddings, input_boxes=boxes[None].to(self.dtype), multimask_output=False)
        masks: Tensor = found.pred_masks[0, :, 0] > 0
        return masks

    def _anything(self, embeddings: list[Tensor]) -> Tensor:
        """Prompts with a grid, and then where that found nothing, which is where small things are."""
        steps = (torch.arange(GRID, device=self.device) + 0.5) * SIDE / GRID
        masks, quality = self._at_points(embeddings, torch.cartesian_prod(steps, steps))
        covered = masks[masks.sum((1, 2)) < SIDE * SIDE / 3].any(0)
        bare = (functional.max_pool2d(covered[None].float(), 3, 1, 1)[0] == 0).nonzero().flip(1)
        if len(bare) > EXTRA_POINTS:
            spread = torch.linspace(0, len(bare) - 1, EXTRA_POINTS).long()
            more, their_quality = self._at_points(embeddings, bare[spread] + 0.5)
            masks, quality = torch.cat([masks, more]), torch.cat([quality, their_quality])
        masks = masks[quality.argsort(descending=True)]
        repeats = (_ious(masks, masks).triu(1) > 0.75).any(0)
        return masks[~repeats][:MOST_SEGMENTS]

    def _at_points(self, embeddings: list[Tensor], points: Tensor) -> tuple[Tensor, Tensor]:
        masks, qualities = [], []
        for some in (4 * points).to(self.dtype).split(self.prompts_at_once):
            found = self.sam(image_embeddings=embeddings, input_points=some[None, :, None])
            logits, quality = found.pred_masks[0].flatten(0, 1), found.iou_scores.flatten()
            sure, possible = (logits > 1).sum((1, 2)), (logits > -1).sum((1, 2))
            good = (quality > 0.7) & (sure > 0.8 * possible) & (sure > LEAST_AREA)
            masks.append(logits[good] > 0)
            qualities.append(quality[good])
        return torch.cat(masks), torch.cat(qualities)

    def _name(self, image: Tensor, masks: Tensor) -> tuple[Array, Array]:
        """Returns the odds of each kind, and the best phrase, for each segment alone and in its surroundings."""
        if not len(masks):
            return np.zeros((0, 2, len(Kind)), np.float32), np.zeros((0, 2), int)
        rows, columns = masks.any(2).float(), masks.any(1).float()
        low = torch.stack([columns.argmax(1), rows.argmax(1)], dim=1) / SIDE
        high = 1 - torch.stack([columns.flip(1).argmax(1), rows.flip(1).argmax(1)], dim=1) / SIDE
        size = low.new_tensor([image.shape[3], image.shape[2]])
        reach = ((high - low) * size).amax(1, keepdim=True) / size
        views = []
        for margin, surroundings in ((1.1, 0.25), (1.4, 0.6)):
            frames = torch.cat([torch.diag_embed(margin * reach), (low + high - 1)[..., None]], dim=2)
            grid = functional.affine_grid(frames, [len(masks), 1, 224, 224], align_corners=False)
            crops = functional.grid_sample(2 * image.expand(len(masks), -1, -1, -1) - 1, grid, align_corners=False)
            inside = functional.grid_sample(masks[:, None].float(), grid, align_corners=False)
            views.append(crops * (surroundings + (1 - surroundings) * inside))
        features = self.siglip(torch.stack(views, dim=1).flatten(0, 1).to(self.dtype)).pooler_output.float()
        odds = (SIGLIP_SHARPNESS * functional.normalize(features, dim=-1) @ self.phrases.T).softmax(-1)
        odds = odds.unflatten(0, (-1, 2))
        return (odds @ self.kinds).cpu().numpy(), odds.argmax(-1).cpu().numpy()


def _ious(some: Tensor, others: Tensor) -> Tensor:
    some, others = (masks[:, ::2, ::2].flatten(1).float() for masks in (some, others))
    shared = some @ others.T
    return shared / (some.sum(1)[:, None] + others.sum(1) - shared + 1e-6)
