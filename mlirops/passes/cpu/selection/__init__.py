"""Selections on the CPU."""
