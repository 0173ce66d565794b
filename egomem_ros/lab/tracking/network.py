"""Whareformer's network in torch, for training. Its parameters are named as in the authors' checkpoints."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from egomem_ros.geometry import Array
from egomem_ros.tracking.transformer import PAPER_HEADS


@dataclass(frozen=True)
class Design:
    """The defaults are the paper's."""

    features: int = 2
    width: int = 64
    heads: int = PAPER_HEADS
    dropout: float = 0.1
    new_track_token: bool = True
    encoder: bool = True
    shortcut: bool = False  # a linear path from a track's features to its logit


class TrainableNetwork(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, width = design, design.width
        layers = nn.Linear(design.features, width), nn.ReLU(), nn.LayerNorm(width), nn.Dropout(design.dropout)
        self.embedding = nn.ModuleDict({"likelihood_embedding": nn.Sequential(*layers)})
        self.new_track_token = nn.Parameter(torch.randn(1, 1, width)) if design.new_track_token else None
        layer = nn.TransformerEncoderLayer(
            width, design.heads, 4 * width, design.dropout, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, 1, nn.LayerNorm(width), False) if design.encoder else None
        self.dropout = nn.Dropout(design.dropout)
        self.classifier = nn.Linear(width, 1, bias=False)
        self.shortcut = nn.Linear(design.features, 1) if design.shortcut else None

    def forward(self, features: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
        """Returns (samples, 1 + tracks) logits. Padding, and a token that the design lacks, get minus infinity."""
        tokens = self.embedding["likelihood_embedding"](features)
        first = torch.zeros_like(tokens[:, :1]) + (0 if self.new_track_token is None else self.new_track_token)
        tokens = torch.cat([first, tokens], dim=1)
        padding = nn.functional.pad(~allowed, (1, 0), value=self.new_track_token is None)
        if self.encoder is not None:
            tokens = self.encoder(tokens, src_key_padding_mask=padding)
        logits: torch.Tensor = self.classifier(self.dropout(tokens))[..., 0]
        if self.shortcut is not None:
            logits = logits + nn.functional.pad(self.shortcut(features)[..., 0], (1, 0))
        return logits.masked_fill(padding, -torch.inf)

    def weights(self) -> dict[str, Array]:
        arrays = {name: values.cpu().numpy().copy() for name, values in self.state_dict().items()}
        return {**arrays, "heads": np.array([self.design.heads], np.float32)}
