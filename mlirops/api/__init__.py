"""jit, build and Program."""

from mlirops.numpy import callees as traced_callees
from mlirops.numpy import protocols
from mlirops.numpy.swaps import SWAPS
from mlirops.trace import tracers
from mlirops.trace.capture import callees, swaps

tracers.install(protocols.NUMPY)
swaps.install(SWAPS)
callees.install(traced_callees.find)
