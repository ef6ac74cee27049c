"""Emits the IR of a traced Python function."""
