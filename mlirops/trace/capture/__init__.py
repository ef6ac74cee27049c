"""What a function reads besides its arguments, so that `jit` can tell when a trace is stale.

A `watch.Watch` runs a copy of the function, to which each object outside is a `proxies.Proxy`.
Each read becomes a line of a guard, and each array a hidden argument. A function that cannot be
watched runs `live`.
"""
