"""The row pointers of a CSR matrix, from the unsorted row indices of its entries."""

import numpy as np

import mlirops as mo


@mo.jit
def csr_row_pointers(rows, n_rows):
    counts = mo.scatter_nd(mo.zeros(n_rows, np.int64), (rows,), 1, "add")
    return mo.cumsum(counts, include_initial=True)


if __name__ == "__main__":
    print(csr_row_pointers(np.array([2, 0, 2, 3]), 5))
