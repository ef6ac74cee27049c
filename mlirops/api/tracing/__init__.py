"""Emits the IR of a recorded function. Each step of it names a function of these modules."""
