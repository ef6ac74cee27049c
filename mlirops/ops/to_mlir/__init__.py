"""Emits a graph as the dialect. Each of its steps names a function of the modules here."""
