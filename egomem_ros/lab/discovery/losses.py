"""What the head should have said of a batch, and how far off it was."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from egomem_ros.lab.discovery.segments import IGNORED, PERSON
from egomem_ros.networks.discovery_network import STRIDE, STRONG_SEEDS, Drawing, FeatureMaps, Head, peaks

TRUE_SEEDS = 24
LEAST_CELLS = 4  # smaller instances are ignored
CLEAR_CELLS = 20  # smaller ones count for less


@dataclass(frozen=True)
class Truth:
    labels: Tensor  # (N, rows, columns) at stride 4, with people as background
    areas: Tensor  # (N, 256) in cells, by label
    boxes: Tensor  # (N, 256, 4) in pixels
    owners: Tensor  # (N, cells) the label of each cell at stride 8
    centres: Tensor  # (N, cells) from 1 at an instance's middle to 0 outside it


def truth_of(labels: Tensor) -> Truth:
    labels = labels[:, 0, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    size, rows, columns = labels.shape
    flat = labels.masked_fill(labels == PERSON, 0).flatten(1)
    members = _members(flat).float()
    areas = members.sum(1)
    flat = flat.masked_fill((areas.gather(1, flat) < LEAST_CELLS) & (flat > 0), IGNORED)

    distance = _off_centre(flat, members, areas, rows, columns).clamp(0, 50)
    # Measured from the instance's own nearest pixel, so that a ring has a peak too.
    nearest = torch.full_like(areas, 50).scatter_reduce(1, flat, distance, "amin").gather(1, flat)
    centres = (nearest - distance).exp() * ((flat > 0) & (flat != IGNORED))
    centres, where = functional.max_pool2d(centres.view(size, rows, columns), 2, return_indices=True)

    members = members.view(size, rows, columns, -1)
    spans = members.amax(1), members.amax(2)
    low, high = [span.argmax(1) for span in spans], [span.shape[1] - span.flip(1).argmax(1) for span in spans]
    boxes = STRIDE * torch.stack(low + high, dim=-1).float()
    return Truth(flat.view(size, rows, columns), areas, boxes, flat.gather(1, where.flatten(1)), centres.flatten(1))


def _off_centre(flat: Tensor, members: Tensor, areas: Tensor, rows: int, columns: int) -> Tensor:
    """Returns each cell's squared Mahalanobis distance from the middle of its instance."""
    down, across = (torch.arange(count, device=flat.device).float() for count in (rows, columns))
    y, x = torch.cartesian_prod(down, across).T
    moments = torch.stack([x, y, x * x, y * y, x * y]) @ members / areas[:, None].clamp(min=1)
    mx, my, xx, yy, xy = moments.gather(2, flat[:, None].expand(-1, 5, -1)).unbind(1)
    xx, yy, xy, dx, dy = xx - mx * mx + 1, yy - my * my + 1, xy - mx * my, x - mx, y - my
    squares: Tensor = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy).clamp(min=1)
    return squares


def _members(flat: Tensor) -> Tensor:
    """Returns (N, cells, 256): whether each cell has each label."""
    return flat.byte()[..., None] == torch.arange(256, device=flat.device).byte()


def losses(head: Head, maps: FeatureMaps, truth: Truth) -> dict[str, Tensor]:
    """The seeds are the head's own peaks, and true centres, so that what it still misses is learned too."""
    odds = truth.centres**2 / truth.areas.gather(1, truth.owners).clamp(min=1) + 1e-12
    drawn = (odds / torch.empty_like(odds).exponential_()).topk(TRUE_SEEDS).indices
    cells = torch.cat([peaks(maps.centres.detach(), STRONG_SEEDS), drawn], dim=1)
    (*drafts, final), scores = head(maps, cells)

    owners, centred = truth.owners.gather(1, cells), truth.centres.gather(1, cells)
    weights = (centred + 0.1) * (centred > 0)
    weights = weights / torch.ones_like(truth.areas).scatter_add(1, owners, weights).gather(1, owners)
    weights = weights * (truth.areas.gather(1, owners) / CLEAR_CELLS).clamp(max=1)
    weights = weights / weights.sum().clamp(min=1)
    masks = (truth.labels[:, None] == owners[..., None, None]).float()
    coarse_masks = functional.avg_pool2d(masks, 2)
    boxes = truth.boxes.gather(1, owners[..., None].expand(-1, -1, 4))
    return {
        "centres": _centre_loss(maps.centres.flatten(1).float(), truth),
        "outlines": _outline_loss(maps.basis[:, :2].float(), truth.labels),
        "drafts": 0.6 * (weights * sum(_mask_loss(draft, coarse_masks) for draft in drafts)).sum(),
        "masks": 2 * (weights * _mask_loss(final, masks)).sum(),
        "boxes": 0.4 * (weights * sum(_box_loss(drawing, boxes) for drawing in (*drafts, final))).sum(),
        "scores": 2.5 * _score_loss(scores, final.masks.detach(), truth),
    }


def _quality_focal(logits: Tensor, targets: Tensor, power: float) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return entropy * (logits.sigmoid() - targets).abs() ** power


def _centre_loss(logits: Tensor, truth: Truth) -> Tensor:
    """A large instance has many cells, each of which counts for less."""
    shares = (40 / truth.areas.gather(1, truth.owners)).clamp(max=1).sqrt()
    weights = torch.where(truth.centres > 0, shares, 0.5) * (truth.owners != IGNORED)
    return 2 * (weights * _quality_focal(logits, truth.centres, 2)).sum() / (weights * truth.centres).sum().clamp(min=1)


def _outline_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Two maps of the basis learn where objects and their outlines are, which every cell can teach, seed or no seed."""
    numbers = labels[:, None].float()
    highest, lowest = functional.max_pool2d(numbers, 3, 1, 1), -functional.max_pool2d(-numbers, 3, 1, 1)
    targets = torch.cat([numbers > 0, (numbers > 0) & (highest > lowest)], dim=1).float()
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return 4 * (entropy * (highest != IGNORED)).mean()


def _mask_loss(drawing: Drawing, targets: Tensor) -> Tensor:
    logits, targets = drawing.masks.flatten(2).float(), targets.flatten(2)
    cover = logits.sigmoid()
    total = cover.sum(2) + targets.sum(2) + 1
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(2)
    return 1 - (2 * (cover * targets).sum(2) + 1) / total + 0.5 * entropy / total.detach()


def _box_loss(drawing: Drawing, boxes: Tensor) -> Tensor:
    """One less the overlap along each axis."""
    (low, high), (true_low, true_high) = drawing.boxes.split(2, dim=-1), boxes.split(2, dim=-1)
    shared = torch.minimum(high, true_high) - torch.maximum(low, true_low)
    loss: Tensor = (1 - shared / (torch.maximum(high, true_high) - torch.minimum(low, true_low))).sum(-1)
    return loss


def _score_loss(scores: Tensor, logits: Tensor, truth: Truth) -> Tensor:
    """A score should be 0 for a mask of IoU 0.3 or less with every instance, and 1 from IoU 0.8."""
    masks = (logits.flatten(2) > 0).to(logits.dtype)
    shared = (masks @ _members(truth.labels.flatten(1)).to(masks.dtype)).float()
    areas = shared.sum(2, keepdim=True)
    ious = (shared / (areas + truth.areas[:, None] - shared + 1e-3))[..., 1:PERSON].amax(2)
    judged = (shared[..., IGNORED] <= 0.4 * areas[..., 0]) | (ious > 0.5)
    targets = ((ious - 0.3) / 0.5).clamp(0, 1)
    entropy = functional.binary_cross_entropy_with_logits(scores, targets, reduction="none")
    return (entropy * judged).sum() / judged.sum().clamp(min=1)
