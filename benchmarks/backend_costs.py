"""What a program saves over PyTorch's kernel on each element: the backend's cost model.

Each node is compiled alone, whether it gains or not. The first column is the cost of a call, which
the others leave out.
"""

import math
import sys
import timeit
from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks import report
from mlirops.frontends.torch import costs

SHAPES = (16384, 16), (1024, 256), (8, 32768), (65536, 64)

# Each takes floats, an index into each of their rows for each of them, and an index for each row.
NODES: dict[str, Callable[[Tensor, Tensor, Tensor], object]] = {
    "cumsum": lambda x, points, rows: x.cumsum(1),
    "cummax": lambda x, points, rows: x.cummax(1),
    "sort": lambda x, points, rows: x.sort(),
    "topk": lambda x, points, rows: x.topk(4),
    "softmax": lambda x, points, rows: x.softmax(1),
    "argmax": lambda x, points, rows: x.argmax(1),
    "sum": lambda x, points, rows: x.sum(1),
    "bincount": lambda x, points, rows: points.view(-1).bincount(),
    "gather": lambda x, points, rows: x.gather(1, points),
    "scatter_add": lambda x, points, rows: x.scatter_add(1, points, x),
    "gather, 1-D": lambda x, points, rows: x.view(-1).gather(0, points.view(-1)),
    "scatter_add, 1-D": lambda x, points, rows: x[0].scatter_add(0, points.view(-1), x.view(-1)),
    "index, 1-D": lambda x, points, rows: x[0][points],
    "index_add, 1-D": lambda x, points, rows: x[0].index_add(0, points.view(-1), x.view(-1)),
    "index, 2-D": lambda x, points, rows: x[rows[:, None], points],
    "index_select of columns": lambda x, points, rows: x.index_select(1, points[0]),
    "searchsorted": lambda x, points, rows: torch.searchsorted(x[0], x),
    "logcumsumexp": lambda x, points, rows: x.logcumsumexp(1),
    "repeat_interleave": lambda x, points, rows: torch.repeat_interleave(points.view(-1) & 1),
    "index": lambda x, points, rows: x[rows],
    "index_put": lambda x, points, rows: x.index_put((rows,), x),
    "index_select": lambda x, points, rows: x.index_select(0, rows),
    "index_add": lambda x, points, rows: x.index_add(0, rows, x),
    "gather of rows": lambda x, points, rows: x.gather(0, rows[:, None].expand_as(x)),
    "amax of rows": lambda x, points, rows: x.scatter_reduce(
        0, rows[:, None].expand_as(x), x, "amax"
    ),
}


def _nanoseconds(function: Callable[..., object], given: tuple[Tensor, ...]) -> float:
    function(*given)
    timer = timeit.Timer(lambda: function(*given))
    count = math.ceil(0.004 / timer.timeit(1))
    return min(timer.repeat(3, count)) / count * 1e9


def _row(name: str) -> list[str]:
    ours = torch.compile(NODES[name], backend="mlirops", dynamic=True, fullgraph=True)

    def saved(rows: int, columns: int) -> float:
        points = torch.randint(columns, (rows, columns))
        given = torch.randn(rows, columns), points, torch.randint(rows, (rows,))
        return _nanoseconds(NODES[name], given) - _nanoseconds(ours, given)

    call = -saved(8, 16)
    rates = (f"{(saved(*shape) + call) / math.prod(shape):.2f} ns" for shape in SHAPES)
    return [name, report.duration(call / 1e9), *rates]


if __name__ == "__main__":
    costs.CALL = -math.inf
    print(report.table(["Node", "Call", *map(str, SHAPES)], list(map(_row, sys.argv[1:] or NODES))))
