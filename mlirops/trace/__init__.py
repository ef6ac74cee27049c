"""Tracers, and the graph that they record. Nothing here imports MLIR."""
