"""Models that PyTorch's two exporters write with dynamic axes, against onnxruntime."""

import math

import numpy as np
import onnx
import pytest
from onnx_models import reference
from support import assert_same, exhaustive_but

import mlirops as mo
from mlirops.frontends.onnx import load

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings("ignore")
EXPORTERS = ["dynamo", "torchscript", "torchscript, opset 11"]


class DetrPositions(torch.nn.Module):
    def forward(self, padding):
        frequency = torch.arange(16, dtype=torch.float32)
        frequency = 10000 ** (2 * torch.div(frequency, 2, rounding_mode="floor") / 16)
        y, x = ((~padding).cumsum(axis, dtype=torch.float32) for axis in (1, 2))
        halves = []
        for place, last in ((y, y[:, -1:, :]), (x, x[:, :, -1:])):
            angle = (place / (last + 1e-6) * (2 * math.pi))[:, :, :, None] / frequency
            waves = angle[:, :, :, 0::2].sin(), angle[:, :, :, 1::2].cos()
            halves.append(torch.stack(waves, dim=4).flatten(3))
        return torch.cat(halves, dim=3).permute(0, 3, 1, 2)


class RobertaPositions(torch.nn.Module):
    def forward(self, tokens):
        is_word = tokens.ne(1).int()
        return (torch.cumsum(is_word, dim=1).type_as(is_word) * is_word).long() + 1


class Selections(torch.nn.Module):
    def forward(self, x):
        rows = torch.arange(x.shape[0])
        marked = x.clone()
        marked[rows, rows * 0 - 1] = x.sum(1) // 2
        wide = x[:, :1].expand(-1, x.shape[1])
        last = x.flip(1)[:, 1:].reshape(-1)
        return x[x > 3], x.nonzero(), marked, x.masked_fill(wide < x, -1), last


def exported(module, example, dims, exporter, folder):
    path = folder / "model.onnx"
    if exporter == "dynamo":
        dynamic = [{axis: torch.export.Dim(name) for axis, name in enumerate(dims)}]
        options = {"dynamo": True, "dynamic_shapes": dynamic, "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": {"x": dict(enumerate(dims))}}
        options["opset_version"] = 11 if exporter.endswith("11") else None
    torch.onnx.export(module.eval(), (example,), path, input_names=["x"], **options)
    return mo.compile(load(path)), reference(onnx.load(path))


@pytest.mark.parametrize("exporter", exhaustive_but(EXPORTERS, "dynamo"))
def test_detr_position_embedding(exporter, tmp_path):
    example = torch.zeros(2, 5, 7, dtype=torch.bool)
    program, expected = exported(DetrPositions(), example, "bhw", exporter, tmp_path)
    for shape in [(2, 5, 7), (1, 1, 1), (3, 25, 38), (1, 64, 1), (4, 2, 100)]:
        padding = np.random.default_rng(0).random(shape) < 0.3
        [wanted], got = expected(padding), program(padding)
        assert (got.shape, got.dtype) == ((shape[0], 32, *shape[1:]), wanted.dtype)
        np.testing.assert_allclose(got, wanted, atol=2e-6)


@pytest.mark.parametrize("exporter", exhaustive_but(EXPORTERS, "dynamo", "torchscript"))
def test_roberta_position_ids(exporter, tmp_path):
    example = torch.ones(2, 5, dtype=torch.int64)
    program, expected = exported(RobertaPositions(), example, "bn", exporter, tmp_path)
    for shape in [(2, 5), (1, 1), (8, 512), (1, 5000), (0, 3)]:
        tokens = np.random.default_rng(0).integers(0, 4, shape)
        assert_same((program(tokens),), expected(tokens))


@pytest.mark.exhaustive
@pytest.mark.parametrize("exporter", EXPORTERS)
def test_indexing(exporter, tmp_path):
    example = torch.arange(15).reshape(3, 5)
    program, expected = exported(Selections(), example, "ab", exporter, tmp_path)
    for shape in [(3, 5), (1, 1), (40, 2), (1, 9)]:
        x = np.random.default_rng(0).integers(-3, 9, shape)
        assert_same(program(x), expected(x))
