"""Fitting the head's three pieces to cells, each a row of features."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from linewarden.parallel import in_order

_DIMENSIONS = 256
_SEARCH_DIMENSIONS = 96  # the leading ones are enough to tell which cells are far apart
_HIDDEN, _BATCH = 192, 128
_CHUNK = 4096


def fit_embedding(cells: Tensor) -> nn.Linear:
    """Principal components, half whitened: faint directions count for more, but noise not fully."""
    sample = cells[torch.randperm(len(cells))[:20_000]].float()
    variances, axes = torch.linalg.eigh(torch.cov(sample.T))
    variances, axes = variances.flip(0)[:_DIMENSIONS], axes.flip(1)[:, :_DIMENSIONS]
    variances = variances.clamp(min=0) + 1e-3 * variances.mean() + 1e-8
    weight = (axes * variances**-0.25).T / variances.sqrt().mean().sqrt()  # to a mean variance of 1
    embed = nn.Linear(weight.shape[1], weight.shape[0]).requires_grad_(False)
    embed.weight.copy_(weight)
    embed.bias.copy_(-weight @ sample.mean(0))
    return embed


def select_coreset(cells: Tensor, size: int) -> Tensor:
    """The indices of cells that leave no other far away: each the farthest from those before it."""
    if len(cells) <= size:
        return torch.arange(len(cells))
    points = cells[:, :_SEARCH_DIMENSIONS].float()
    chosen = [torch.randint(len(points), (size // 16,))]
    gaps = _nearest(points, points[chosen[0]])
    # Greedy choice within a short list, so that the pass over all cells is one matrix product.
    while (missing := size - sum(map(len, chosen))) > 0:
        listed_gaps, listed = gaps.topk(min(1024, size))
        apart = torch.cdist(points[listed], points[listed]).square().numpy()
        remaining, picks = listed_gaps.numpy(), []
        for _ in range(min(128, missing)):
            picks.append(int(remaining.argmax()))
            remaining = remaining.clip(max=apart[picks[-1]])
        chosen.append(listed[picks])
        gaps = torch.minimum(gaps, _nearest(points, points[chosen[-1]]))
    return torch.cat(chosen)


def allowances(bank: Tensor, groups: Tensor) -> Tensor:
    """The squared distance that each entry forgives: more where good parts differ more anyway."""
    apart = torch.cdist(bank, bank).square_()
    apart[groups[:, None] == groups] = apart.max()  # neighbours from one part say nothing of that
    spacing = apart.topk(4, largest=False).values.mean(1)
    return 0.3 * (spacing.clamp(max=spacing.quantile(0.99)) - spacing.median())


def strangeness(tiles: Sequence[Tensor], groups: Tensor, bank: Tensor, rank: int) -> list[float]:
    """For each tile, how far its oddest cells are from anything that `rank` groups have in common.

    With a rank above 2, a few photos with one kind of defect cannot vouch for each other.
    """
    entries = bank[:, :_SEARCH_DIMENSIONS].float()

    # Filled in place: small results that outlived the large distance matrices would pin the heap.
    to_tiles = np.empty((len(tiles), len(bank)), np.float32)
    nearest_entries = [np.empty(len(tile), np.intp) for tile in tiles]

    def compare(index: int) -> None:
        apart = torch.cdist(tiles[index][:, :_SEARCH_DIMENSIONS].float(), entries).numpy()
        to_tiles[index], nearest_entries[index][:] = apart.min(0), apart.argmin(1)

    list(in_order(compare, range(len(tiles))))
    to_groups = np.stack(
        [to_tiles[groups.numpy() == group].min(0) for group in set(groups.tolist())]
    )
    rarity = torch.from_numpy(to_groups).kthvalue(rank, dim=0).values
    return [float(rarity[nearest].topk(3).values.mean()) for nearest in nearest_entries]


def _nearest(points: Tensor, others: Tensor) -> Tensor:
    """The squared distance from each point to the nearest of the others."""
    norms = others.square().sum(1)

    def nearest(chunk: Tensor) -> Tensor:
        return torch.addmm(norms, chunk, others.T, alpha=-2).amin(1) + chunk.square().sum(1)

    return _by_chunk(nearest, points).clamp(min=0)


def _by_chunk(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    if len(rows) <= _CHUNK:
        return function(rows)
    return torch.cat(list(in_order(function, torch.split(rows, _CHUNK))))


def fit_classifier(good: Tensor, defective: Tensor, weights: Tensor, steps: int) -> nn.Module:
    """A small network whose logit is high for defective cells.

    A part's score is its worst cell's, so a third of each batch is the good cells that score worst.
    """
    spread = good[:: -(-len(good) // 20_000)].float().std(0) + 0.01
    first = nn.Linear(good.shape[1], _HIDDEN)
    second, last = nn.Linear(_HIDDEN, _HIDDEN // 2), nn.Linear(_HIDDEN // 2, 1)
    network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=1.0, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
    # Dropout and standardising in one product. Drawing masks anew would take longer than the rest.
    masks = nn.functional.dropout(torch.ones(4096, good.shape[1]), 0.3) / spread

    @torch.no_grad()
    def logits_of(chunk: Tensor) -> Tensor:
        return cast(Tensor, network(chunk / spread)[:, 0])

    examples = torch.multinomial(weights, steps * _BATCH, replacement=True).view(steps, _BATCH)
    hard = good
    for step in range(steps):
        if step % (steps // 5) == steps // 10:
            hard = good[_by_chunk(logits_of, good).topk(len(good) // 30 + 1).indices]
        cells = torch.cat(
            [defective.index_select(0, examples[step]), _draw(good, _BATCH), _draw(hard, _BATCH)]
        )
        logits = network(cells * _draw(masks, len(cells)))[:, 0]
        loss = nn.functional.softplus(torch.cat([-logits[:_BATCH], logits[_BATCH:]])).mean()
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    first.weight /= spread
    return network


def _draw(rows: Tensor, count: int) -> Tensor:
    return rows.index_select(0, torch.randint(len(rows), (count,)))
