"""Pretrained networks, cut down to give features for each 16-pixel cell of an image.

Each takes uint8 (n, height, width, 3) and gives (n, height / 16, width / 16, channels).
"""

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from linewarden.preprocess.crop import GRID
from linewarden.training.pretrained import Normalise, Pretrained

_TAPPED_BLOCKS = (3, 7)  # later blocks add more cost than accuracy


class ConvFeatures(nn.Module):
    """The stages at strides 4, 8 and 16 of a convolutional network, such as a ResNet."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        self.normalise = Normalise(pretrained)
        self.network = pretrained.create(features_only=True, out_indices=(-4, -3, -2))
        if self.network.feature_info.reduction() != [GRID // 4, GRID // 2, GRID]:
            raise ValueError("it has no features at strides 4, 8 and 16, as a ResNet does")

    def forward(self, image: Tensor) -> Tensor:
        finest, fine, coarse = self.network(self.normalise(image))
        # The mean describes a cell's texture, and the maximum keeps a small mark from fading in it.
        pools = nn.functional.avg_pool2d, nn.functional.max_pool2d
        pooled = [pool(maps, side) for maps, side in ((fine, 2), (finest, 4)) for pool in pools]
        features = torch.cat([*pooled, coarse], dim=1)
        # The root keeps a few strong responses from outweighing all the faint ones.
        return (features.relu() + 0.05).sqrt().permute(0, 2, 3, 1)


class TransformerFeatures(nn.Module):
    """Two blocks of a vision transformer, such as DINOv2, with its patches resampled to cells."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        self.normalise = Normalise(pretrained)
        side = 32
        network = pretrained.create(patch_size=GRID, img_size=side * GRID)
        if not isinstance(network, VisionTransformer) or network.no_embed_class:
            raise ValueError("it is not a plain vision transformer, as DINOv2 without registers is")
        assert network.pos_embed is not None and network.cls_token is not None
        self.patches = nn.Sequential(network.patch_embed.proj)
        self.blocks, self.norm = network.blocks[: max(_TAPPED_BLOCKS) + 1], network.norm
        positions = network.pos_embed.detach()
        self.class_token = nn.Buffer(network.cls_token.detach() + positions[:, :1])
        self.positions = nn.Buffer(positions[:, 1:].mT.reshape(1, -1, side, side).contiguous())

    def forward(self, image: Tensor) -> Tensor:
        cells = self.patches(self.normalise(image))
        count, _, rows, columns = cells.shape
        # timm's own resampling of the positions does not export.
        cells = cells + nn.functional.interpolate(self.positions, (rows, columns), mode="bilinear")
        tokens = torch.cat(
            [self.class_token.expand(count, -1, -1), cells.flatten(2).permute(0, 2, 1)], dim=1
        )
        tapped = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)
            if index in _TAPPED_BLOCKS:
                tapped.append(self.norm(tokens)[:, 1:])
        channels = len(tapped) * int(self.positions.shape[1])
        return torch.cat(tapped, dim=-1).reshape(count, rows, columns, channels)
