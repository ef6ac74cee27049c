"""First training steps of a two-layer mixture of experts under `torch.compile`, with no disk cache.

`aot_eager` compiles nothing, so its time is PyTorch's own share.
"""

import os
import time

import torch
from torch import Tensor, nn

from benchmarks import report

WIDTH, EXPERTS, CHOICES = 32, 8, 2
TOKENS = 256, 384, 512  # PyTorch traces the second again with dynamic shapes, which serve the third


class Layer(nn.Module):
    """Each token goes to its best experts, as long as they have room."""

    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS)
        self.experts = nn.Parameter(torch.randn(EXPERTS, WIDTH, WIDTH) / WIDTH)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The new tokens, and a loss that spreads them over the experts."""
        capacity, odds = x.shape[0] // 4, self.router(x).softmax(1)
        gate, expert = odds.topk(CHOICES)
        gate, expert = gate / gate.sum(1, keepdim=True), expert.flatten()
        chosen = expert[:, None] == torch.arange(EXPERTS)
        slot = chosen.cumsum(0).gather(1, expert[:, None])[:, 0] - 1
        is_served = (slot < capacity)[:, None]
        rows = expert * capacity + slot.clamp(max=capacity - 1)
        token = torch.arange(expert.shape[0]) // CHOICES
        queues = x.new_zeros(EXPERTS * capacity, WIDTH).index_add(0, rows, x[token] * is_served)
        answers = (queues.view(EXPERTS, capacity, WIDTH) @ self.experts).relu().flatten(0, 1)
        mixed = x.index_add(0, token, answers[rows] * gate.reshape(-1, 1) * is_served)
        return mixed, (chosen.sum(0) * odds.mean(0)).sum() / x.shape[0]


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = Layer(), Layer()

    def forward(self, x: Tensor) -> Tensor:
        x, first = self.first(x)
        x, second = self.second(x)
        return x.square().mean() + first + second


def _steps(backend: str) -> list[str]:
    torch.compiler.reset()
    model, times = Model(), []
    compiled = torch.compile(model, backend=backend)
    for count in TOKENS:
        x, start = torch.randn(count, WIDTH), time.perf_counter()
        (loss := compiled(x)).backward()
        times.append(time.perf_counter() - start)
        torch.testing.assert_close(loss, model(x))
    return [backend, *map(report.duration, times)]


if __name__ == "__main__":
    os.environ["MLIROPS_CACHE_MIB"] = "0"
    torch.manual_seed(0)
    torch.compile(torch.sin, backend="aot_eager")(torch.ones(2, requires_grad=True))  # its imports
    titles = ["Backend", *(f"{count} tokens" for count in TOKENS)]
    print(report.table(titles, [_steps("aot_eager"), _steps("mlirops")]))
