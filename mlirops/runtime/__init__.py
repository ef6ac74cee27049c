"""Running compiled programs: the engine, memory, threads, and arrays in and out. It knows no op."""
