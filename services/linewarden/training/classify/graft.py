"""Real defects on new backgrounds, with no masks: the classifier says where they are."""

import torch
from torch import Tensor, nn

from linewarden.training.classify.batches import SOME_DEFECT
from linewarden.training.plan import Batch

_SHARE = 0.85  # of the grafts that could be made
_SURE = 0.5  # the probability that a donor must have got for its label
_NEAR_PEAK = 3  # cells whose suspicion is within this of the highest make up the graft


def graft(donors: Batch, sure: Tensor, suspicion: Tensor, hosts: Batch, good: int) -> Batch:
    """The hosts, of which good ones take the most suspect place of their donor, and its label.

    The place stays the same, so a chip off an edge stays on an edge. Good donors give their most
    suspect place too, so that the seam of a graft means nothing.
    """
    assert donors.labels is not None and hosts.labels is not None
    taken = (hosts.labels == good) & (donors.labels != SOME_DEFECT) & (sure > _SURE)
    taken &= torch.rand_like(sure) < _SHARE

    peak = suspicion > suspicion.amax(dim=(1, 2), keepdim=True) - _NEAR_PEAK
    around = nn.functional.max_pool2d(peak[taken, None].float(), 3, stride=1, padding=1)
    mask = nn.functional.interpolate(around, hosts.image.shape[1:3], mode="bilinear")
    mask = mask.permute(0, 2, 3, 1)
    host, donor = hosts.image[taken].float(), donors.image[taken].float()
    host_light, donor_light = ((x * mask).sum((1, 2, 3), keepdim=True) + 1 for x in (host, donor))
    lit = donor * (host_light / donor_light).clamp(0.4, 2.5)

    image = hosts.image.clone()
    image[taken] = (host + mask * (lit - host)).clamp(0, 255).round().byte()
    return Batch(image, donors.labels.where(taken, hosts.labels))
