"""How both commands end: with a message and a status, in place of a traceback or a crash."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable

from mlirops.compiler import sandbox
from mlirops.errors import CompileError, Error
from mlirops.tools.files import name_of

_SIGNALLED = 128  # as a shell reports it, plus the signal's number
_REQUESTS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT


def _flush() -> None:
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or it fails again at exit
        raise


def status_of(command: str, path: str, job: Callable[[], None], schedule: str | None = None) -> int:
    """Runs `job`, prints its error if it has one, and gives the exit status.

    `schedule` is the file whose text went to `compile`, whose diagnostics call it "schedule".
    """
    try:
        try:
            job()
        finally:
            _flush()
        return 0
    except BrokenPipeError:
        return _SIGNALLED + signal.SIGPIPE
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except CompileError as error:
        for diagnostic in error.diagnostics:
            if schedule and diagnostic.file == "schedule":
                print(diagnostic._replace(file=name_of(schedule)), file=sys.stderr)
            else:
                print(diagnostic.in_file(name_of(path)), file=sys.stderr)
    except (Error, OSError, MemoryError) as error:
        message = str(error) or "out of memory"
        if message.startswith("-:"):  # a run-time check that knows its line
            print(name_of(path) + message[1:], file=sys.stderr)
        else:
            print(f"{command}: error: {message}", file=sys.stderr)
    return 1


def supervised(path: str, job: Callable[[], int]) -> int:
    """Leaves the job to a child, since MLIR aborts on some input. Both processes return."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or there may be no status to wait for
    requests = [each for each in _REQUESTS if signal.getsignal(each) != signal.SIG_IGN]
    for each in requests:
        signal.signal(each, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, requests)  # until they can be passed on
    if not (child := os.fork()):
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        sandbox.limit_resources()
        return job()
    for each in requests:
        signal.signal(each, lambda number, _: os.kill(child, number))
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status >= 0:
        return status
    if -status in requests:
        return _SIGNALLED - status
    reason = signal.strsignal(-status)
    print(f"{name_of(path)}: error: MLIR crashes on this input: {reason}", file=sys.stderr)
    return 1
