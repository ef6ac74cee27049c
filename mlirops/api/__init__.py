"""jit, build and Program."""

from mlirops.numpy import protocols
from mlirops.trace import tracers

tracers.install(protocols.NUMPY)
