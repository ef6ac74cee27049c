"""Reverse-mode differentiation and batching of traced graphs."""
