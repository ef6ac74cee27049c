"""What the GPU tests stand on. The same code serves the emulator and a real driver."""
