"""An autoencoder with attention and context, which gives back a part as it should be."""

import torch
from timm.layers.cbam import CbamModule
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation

from linewarden.training.papers.cbam_cae import maths
from linewarden.training.plan import Batch, Network

_UNMASKED = 0.2  # of the score, the most heat that a pixel outside the mask has
_SLOPE = 1e-3  # the heat in the mask is just so uneven that the strongest finding comes first


class ContextModule(nn.Module):
    """SSH's: four blocks that see 5 and 7 pixels far, and share the first."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.shared = _block(channels, half)
        self.near = _block(half, half)
        self.far = nn.Sequential(_block(half, half), _block(half, half))

    def forward(self, features: Tensor) -> Tensor:
        shared = self.shared(features)
        return torch.cat([self.near(shared), self.far(shared)], 1)


class CbamCae(Network):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            _block(3, 16),
            _down(16, 32),
            _down(32, 64),
            CbamModule(64),
            _down(64, 128),
            CbamModule(128),
            _down(128, 128),
            CbamModule(128),
            ContextModule(128),
        )
        self.decoder = nn.Sequential(
            _up(128, 128),
            _up(128, 64),
            _up(64, 32),
            _up(32, 16),
            nn.Conv2d(16, 3, 3, padding=1),
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The heat is at the score inside the defect mask, so the mask gives the findings."""
        picture = _as_picture(image)
        restored = self.restore(picture)
        score = maths.psnr_score(restored, picture)
        enhanced, mask = maths.defect_mask(restored, picture)
        share = torch.where(mask, 1 - _SLOPE * (1 - enhanced), _UNMASKED * enhanced)
        return share.squeeze(1) * score.view(-1, 1, 1), score

    def restore(self, picture: Tensor) -> Tensor:
        logits: Tensor = self.decoder(self.encoder(picture))
        return logits.float().sigmoid()

    def loss(self, batch: Batch) -> Tensor:
        """A batch's first half is what the network sees, and its second what it should give."""
        seen, target = _as_picture(batch.image).chunk(2)
        restored = self.restore(seen)
        with torch.autocast(restored.device.type, enabled=False):
            return maths.reconstruction_loss(restored, target)


def _as_picture(image: Tensor) -> Tensor:
    return image.permute(0, 3, 1, 2).float() / 255


def _block(inputs: int, outputs: int) -> nn.Module:
    block: nn.Module = Conv2dNormActivation(inputs, outputs, activation_layer=nn.LeakyReLU)
    return block


def _down(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_block(inputs, outputs), nn.MaxPool2d(2))


def _up(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Upsample(scale_factor=2), _block(inputs, outputs))
