"""Each network is its paper's. Most are built on the meta device, which does shapes and no sums."""

import pytest
import timm
import torch
from timm.layers import GlobalContext
from timm.layers.cbam import CbamModule
from torch import nn

from linewarden.training.export import to_onnx
from linewarden.training.papers.backbones import freeze_convolutions
from linewarden.training.papers.cbam_cae.network import CbamCae, ContextModule
from linewarden.training.papers.faster_rcnn.network import FasterRcnn
from linewarden.training.papers.parallel_dw.network import ParallelDw, ParallelModule
from linewarden.training.papers.ssd_gc.network import SsdGc
from linewarden.training.papers.ssd_rfb.blocks import InsertedNorm, Rfb
from linewarden.training.papers.ssd_rfb.network import SsdRfb


def parts(module, kind):
    return [part for part in module.modules() if isinstance(part, kind)]


def kernels(module):
    return [(*conv.kernel_size, conv.dilation[0]) for conv in parts(module, nn.Conv2d)]


def vgg():
    with torch.device("meta"):
        return timm.create_model("vgg16").features[:-1]


@pytest.fixture(scope="module")
def ssd_rfb():
    return SsdRfb(nn.Identity(), vgg(), 300, classes=5).to("meta").eval()


@pytest.fixture
def meta():
    with torch.device("meta"):
        yield


def test_cbam_cae_has_attention_and_context_and_gives_back_its_input_size(meta):
    network, picture = CbamCae(), torch.zeros(2, 3, 224, 224)
    assert network.encoder(picture).shape == (2, 128, 14, 14)
    assert network.restore(picture).shape == picture.shape
    assert len(parts(network.encoder, CbamModule)) == 3
    assert len(parts(network.encoder, nn.MaxPool2d)) == len(parts(network.decoder, nn.Upsample))
    (context,) = parts(network.encoder, ContextModule)
    assert kernels(context) == 4 * [(3, 3, 1)]
    assert len(parts(context, nn.BatchNorm2d)) == len(parts(context, nn.LeakyReLU)) == 4


def test_ssd_gc_has_global_context_in_every_bottleneck_and_fuses_six_levels():
    with torch.device("meta"):
        resnet = timm.create_model("resnet50", features_only=True, out_indices=(2, 3, 4))
    network = SsdGc(nn.Identity(), resnet, 512, classes=4).to("meta")
    assert len(parts(network, GlobalContext)) == 3 + 4 + 6 + 3
    maps = network.maps(torch.zeros(2, 3, 512, 512, device="meta"))
    sides = [64, 32, 16, 8, 4, 2]
    assert [level.shape[1:] for level in maps] == [(256, side, side) for side in sides]
    assert len(network.fusions) == 5
    for fusion in network.fusions:
        assert kernels(fusion) == [(3, 3, 3), (3, 3, 5), (3, 3, 7), (3, 3, 9), (1, 1, 1)]
        assert fusion.fuse[0].in_channels == 5 * 256
    assert network.head(maps)[0].shape == (2, 6 * sum(side**2 for side in sides), 4)


def test_ssd_rfb_has_11620_default_boxes_at_300_pixels(ssd_rfb, meta):
    maps = ssd_rfb.maps(torch.zeros(2, 3, 300, 300))
    assert [level.shape[3] for level in maps] == [38, 19, 10, 5, 3, 1]
    assert [level.shape[1] for level in maps] == [512, 1024, 512, 256, 256, 256]
    boxes = [
        conv(level)[0].numel() // (1 + 5 + 4)
        for conv, level in zip(ssd_rfb.head.convolutions, maps, strict=True)
    ]
    assert boxes == [8664, 2166, 600, 150, 36, 4]
    assert ssd_rfb.head.default_boxes.shape == (11_620, 4)


def test_ssd_rfb_has_both_blocks_with_batch_norm_and_prelu_throughout(ssd_rfb):
    small, *basic = parts(ssd_rfb, Rfb)
    assert [kernels(branch)[-1][2] for branch in small.branches] == [1, 1, 3, 3, 5, 5, 7, 7]
    inner = {kernel for branch in small.branches for kernel in kernels(branch)[1:-1]}
    assert inner == {(1, 3, 1), (3, 1, 1)}
    assert len(basic) == 3
    for block in basic:
        assert [kernels(branch)[1:] for branch in block.branches] == [
            [(3, 3, 1)],
            [(3, 3, 1), (3, 3, 3)],
            [(3, 3, 1), (3, 3, 1), (3, 3, 5)],
            [(1, 7, 1), (7, 1, 1), (3, 3, 7)],
        ]
    hidden = len(parts(ssd_rfb, nn.Conv2d)) - len(ssd_rfb.head.convolutions)
    assert len(parts(ssd_rfb, nn.BatchNorm2d)) == hidden
    assert parts(ssd_rfb, nn.PReLU) and not parts(ssd_rfb, nn.ReLU)


def test_a_batch_norm_put_into_vgg_changes_nothing_at_first_and_keeps_what_it_learnt():
    features = 40 * torch.randn(4, 3, 9, 9, generator=torch.manual_seed(0)) + 7
    norm, resumed = InsertedNorm(3), InsertedNorm(3)
    torch.testing.assert_close(norm(features), features, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(norm.eval()(features), features, atol=0.1, rtol=0)
    resumed.load_state_dict(norm.state_dict())
    resumed(5 * features)
    assert torch.equal(resumed.weight, norm.weight)


def test_faster_rcnn_samples_and_freezes_as_its_paper_does(meta):
    layers = vgg()
    freeze_convolutions(layers, 4)
    network = FasterRcnn(nn.Identity(), layers, (1000, 600), classes=2)
    learns = [conv.weight.requires_grad for conv in parts(network.vgg, nn.Conv2d)]
    assert learns == 4 * [False] + 9 * [True]
    assert network.vgg(torch.zeros(1, 3, 600, 1000)).shape == (1, 512, 37, 62)
    assert network.anchors.shape == (37 * 62 * 12, 4)
    assert network.rpn.fg_bg_sampler.batch_size_per_image == 256
    assert network.rpn.post_nms_top_n() == 2000
    sampler = network.roi_heads.fg_bg_sampler
    assert (sampler.batch_size_per_image, int(128 * sampler.positive_fraction)) == (128, 58)
    assert network.roi_heads.proposal_matcher.high_threshold == 0.5


def test_parallel_dw_has_five_parallel_modules_and_an_asymmetric_one_where_the_map_is_small(meta):
    features, layout = torch.zeros(2, 3, 200, 200), []
    for layer in ParallelDw(3).features:
        if isinstance(layer, ParallelModule):
            depthwise = [conv.kernel_size for conv in parts(layer, nn.Conv2d) if conv.groups > 1]
            layout.append((features.shape[3], *depthwise))
        elif isinstance(layer, nn.MaxPool2d):
            layout.append("pool")
        features = layer(features)
    plain = (3, 3)
    assert layout == [
        *[(100, plain), (100, plain), "pool", (50, plain), "pool", (25, plain), "pool"],
        *[(12, (1, 3), (3, 1)), "pool", (6, plain)],
    ]


def test_parallel_dw_exports_to_under_600_kilobytes():
    image = torch.zeros(1, 200, 200, 3, dtype=torch.uint8)
    assert to_onnx(ParallelDw(6), {"image": image}, ["probabilities"]).ByteSize() < 600_000
