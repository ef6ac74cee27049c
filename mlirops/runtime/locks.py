"""The lock that is held while MLIR is imported or at work."""

from __future__ import annotations

import atexit
import os
import threading

compiling = threading.RLock()

# A fork waits for it, so that the child finds LLVM's locks free, and no module half imported.
os.register_at_fork(
    before=compiling.acquire,
    after_in_parent=compiling.release,
    after_in_child=compiling._at_fork_reinit,  # type: ignore[attr-defined]
)
# So does the exit. Python ends a daemon thread by unwinding it, which aborts in the bindings.
atexit.register(compiling.acquire)
