"""Functions and whole models under `torch.compile(backend="mlirops")`, beside eager and Inductor.

The models are built from their configurations, with random weights. Those whose package is not
installed are skipped.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks import report

Compile = Callable[[Callable[..., Tensor]], Callable[..., Tensor]]
Step = Callable[[], object]


class Case(NamedTuple):
    """`prepare` makes the inputs, and gives what makes a step from a way to compile."""

    prepare: Callable[[], Callable[[Compile], Step]]
    peers: tuple[str, ...]
    goal: float


def _calling(function: Callable[..., Tensor], *given: Tensor) -> Callable[[Compile], Step]:
    return lambda compile: functools.partial(torch.no_grad()(compile(function)), *given)


def _draw(odds: Tensor, tokens: Tensor, u: Tensor) -> Tensor:
    cdf = odds.cumsum(-1)
    return tokens.gather(-1, torch.searchsorted(cdf, u * cdf[:, -1:]))


def _top_k(logits: Tensor, u: Tensor) -> Tensor:
    best, tokens = (logits / 0.8).topk(50)
    return _draw(best.softmax(-1), tokens, u)


def _top_p(logits: Tensor, u: Tensor) -> Tensor:
    ranked, tokens = (logits / 0.8).sort(descending=True, stable=True)
    odds = ranked.softmax(-1)
    return _draw(odds.masked_fill(odds.cumsum(-1) - odds > 0.9, 0), tokens, u)


def _sampling(function: Callable[..., Tensor]) -> Callable[[Compile], Step]:
    return _calling(function, torch.randn(8, 50257) * 3, torch.rand(8, 1))


def _scatter_add() -> Callable[[Compile], Step]:
    def add_rows(rows: Tensor, index: Tensor) -> Tensor:
        return rows.new_zeros(10**4, 64).scatter_add_(0, index[:, None].expand_as(rows), rows)

    return _calling(add_rows, torch.randn(10**5, 64), torch.randint(10**4, (10**5,)))


def _graph_layer(name: str, *sizes: int) -> Callable[[Compile], Step]:
    from torch_geometric import nn

    layer = getattr(nn, name)(*sizes)
    x, edges = torch.randn(10**4, 64, requires_grad=True), torch.randint(10**4, (2, 10**5))

    def step(model: Callable[..., Tensor]) -> object:
        loss = model(x, edges).square().mean()
        return loss, torch.autograd.grad(loss, [x, *layer.parameters()])

    return lambda compile: functools.partial(step, compile(layer))


def _language_model(kind: str, **settings: int) -> Callable[[Compile], Step]:
    import transformers

    config = transformers.AutoConfig.for_model(kind, use_cache=False, **settings)
    model = transformers.AutoModel.from_config(config).eval()
    return _calling(lambda tokens: model(tokens).last_hidden_state, torch.randint(5, 1000, (1, 32)))


_TINY = {"vocab_size": 1000, "hidden_size": 128, "num_hidden_layers": 2}
_MODELS = {
    "roberta-base": ("roberta", {"max_position_embeddings": 514, "type_vocab_size": 1}),
    "distilgpt2": ("gpt2", {"n_layer": 6}),
    "tiny Mixtral": (
        "mixtral",
        _TINY | {"intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2},
    ),
    "tiny Mamba-2": (
        "mamba2",
        _TINY | {"num_heads": 8, "head_dim": 32, "state_size": 16, "n_groups": 1, "chunk_size": 16},
    ),
}
_BOTH = "eager", "inductor"
CASES = {
    "top-k sampling, (8, 50257)": Case(lambda: _sampling(_top_k), _BOTH, 3),
    "top-p sampling, (8, 50257)": Case(lambda: _sampling(_top_p), _BOTH, 3),
    "scatter_add_ of 10^5 rows of 64": Case(_scatter_add, _BOTH, 1),
    "SAGEConv, a training step": Case(lambda: _graph_layer("SAGEConv", 64, 64), ("eager",), 1.3),
    "GATConv, a training step": Case(lambda: _graph_layer("GATConv", 64, 16, 4), ("eager",), 1.3),
    **{
        name: Case(functools.partial(_language_model, kind, **settings), ("eager",), 1)
        for name, (kind, settings) in _MODELS.items()
    },
}


def _compiler(backend: str) -> Compile:
    return lambda function: (
        function if backend == "eager" else torch.compile(function, backend=backend)
    )


def _seconds(step: Step, least: float = 0.03) -> float:
    """The time of a call, once the threads of the last contestant have gone to sleep."""
    time.sleep(0.01)
    step()
    count, start = 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < least:
        step()
        count += 1
    return spent / count


def _row(name: str, rounds: int) -> list[str]:
    torch.compiler.reset()
    torch.manual_seed(0)
    prepare, peers, goal = CASES[name]
    step_of = prepare()
    steps = {each: step_of(_compiler(each)) for each in ("mlirops", "eager", *peers)}
    for step in steps.values():
        torch.testing.assert_close(step(), steps["eager"](), rtol=1e-3, atol=1e-4)
    samples = [[_seconds(step) for step in steps.values()] for _ in range(rounds)]
    times = dict(zip(steps, map(statistics.median, zip(*samples))))
    speed = min(times[each] for each in peers) / times["mlirops"]
    cells = [report.duration(times[x]) if x in times else "" for x in ("mlirops", *_BOTH)]
    return [name, *cells, f"{speed:.2f}x", f"{goal}x"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--rounds", type=int, default=7)
    options, rows = parser.parse_args(), []
    for name in CASES:
        if not options.words or any(word in name for word in options.words):
            try:
                rows.append(_row(name, options.rounds))
            except ModuleNotFoundError as error:
                print(f"{name}: skipped, without {error.name}")
    print(report.table(["Case", "mlirops", "Eager", "Inductor", "Speed", "Goal"], rows))
