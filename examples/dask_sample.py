"""Weighted sampling from a Dask array: a scan, a search and a gather in one lazy graph."""

import dask.array as da
import numpy as np

import mlirops as mo

items = da.arange(4_000_000, chunks=500_000)
weights = (items % 4).astype("float64")
u = da.random.default_rng(0).random(100_000, chunks=50_000)

cdf = mo.cumsum(weights)
positions = mo.searchsorted(cdf, u * cdf[-1], side="right")
drawn = mo.gather_nd(weights, (positions,))
print(drawn)  # nothing has run yet; under a distributed Client, the rest is the same

shares = np.bincount(drawn.compute().astype(int)) / u.size
assert shares[0] == 0 and np.allclose(shares, np.arange(4) / 6, atol=0.01)
print("share of the draws with weight 0, 1, 2, 3:", shares.round(3))
