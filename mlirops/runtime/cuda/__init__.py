"""Running programs on a GPU, with nothing but its driver."""
