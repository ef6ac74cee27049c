"""jit, build and Program."""

from mlirops.numpy import protocols
from mlirops.numpy.swaps import SWAPS
from mlirops.trace import tracers
from mlirops.trace.capture import swaps

tracers.install(protocols.NUMPY)
swaps.install(SWAPS)
