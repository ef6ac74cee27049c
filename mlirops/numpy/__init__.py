"""NumPy's functions and operators on tracers, made of the ops."""
