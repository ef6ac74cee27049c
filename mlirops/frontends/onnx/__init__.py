"""ONNX models, as modules of the dialect and through ONNX's own interface for runtimes."""

from mlirops.frontends.onnx.backend import Backend
from mlirops.frontends.onnx.graph import load

__all__ = ["Backend", "load"]
