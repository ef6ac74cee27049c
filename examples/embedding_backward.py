"""The gradients of `table[ids] + bias`. Repeated ids add up in order, so the bits repeat."""

import numpy as np

import mlirops as mo


@mo.jit
def embedding_backward(grad, ids, vocab):
    table = mo.zeros((vocab, grad.shape[-1]), grad.dtype)
    return mo.scatter_nd(table, (ids,), grad, "add"), grad.sum(axis=(0, 1))


if __name__ == "__main__":
    print(*embedding_backward(np.ones((2, 2, 3)), np.array([[0, 3], [3, 3]]), 4), sep="\n")
