"""Other ways in: ONNX models, PyTorch's autograd and compiler, and Dask. Each is imported late."""
