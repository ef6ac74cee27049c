"""Searches on the CPU."""
