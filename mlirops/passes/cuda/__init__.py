"""The passes that only the GPU needs. docs/gpu.md describes them in order."""
