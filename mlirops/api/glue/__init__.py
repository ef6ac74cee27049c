"""What stands between the ops in a program: NumPy's common functions, on traced arrays."""
