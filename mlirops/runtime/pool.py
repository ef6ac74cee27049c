"""The thread pool, emitted as MLIR over pthreads.

A caller publishes its job with a count of open seats, one for each worker that may join, and starts
working. It never waits for a worker that has not taken a seat, and a caller that finds the pool
busy does its job alone. A caller that has lent its OpenMP team uses that instead.
"""

from __future__ import annotations

from mlir.dialects import func

from mlirops.emit import control, machine, native
from mlirops.emit.native import Cell, Record, call_c, word
from mlirops.emit.scalar import Scalar, boolean, call_math, select
from mlirops.runtime import layouts

# Work is counted in bytes moved. Waking a worker takes far longer than using one that spins.
_SHARE_FROM = 448 << 10
_WORK_PER_CHUNK = 128 << 10
_CHUNKS_PER_THREAD = 16  # enough to even out the load; each starts with cold prefetchers
_SPINS_BEFORE_SLEEP = 10_000
_SPINS_BEFORE_YIELD = 2_000
# Reading the caller's CPUs is a system call, which would slow a run of short jobs by a few percent.
_READ_CPUS_EVERY_NS = 100_000
_MASK_WORDS = layouts.CPU_MASK_BYTES // 8


def _pthread(name: str, *arguments: Scalar | int) -> Scalar:
    return call_c(f"pthread_{name}", *arguments, returns=32)


def _share(job: Record, number: Scalar) -> Record:
    return Record(layouts.Share, job.shares.address)[number]


def _work(job: Record, thread: Scalar) -> None:
    """Runs chunks of the thread's own share of the job, and then steals from the other shares.

    A thread has the same share in each job, so it finds its part of an array in cache.
    """
    task, closure, grain, shares = (
        cell.get() for cell in (job.task, job.closure, job.grain, job.share_count)
    )
    with control.loop(0, shares) as step:
        share = _share(job, (thread + word(step)) % shares)
        end = share.end.get()

        def run(begin: Scalar) -> list[Scalar]:
            native.call_address(task, closure, begin, (begin + grain).min(end), returns=False)
            return [share.next.update("add", grain)]

        control.repeat([share.next.update("add", grain)], lambda begin: begin < end, run)


def _divide(job: Record, count: Scalar, work: Scalar, threads: Scalar, in_order: Scalar) -> None:
    """Splits the iterations into a share for each thread, and sets the size of a chunk.

    Iterations that must begin `in_order` make one share, and are taken one by one.
    """
    shares = select(in_order, 1, threads.min(layouts.MAX_SHARES))
    size = count.ceil_div(shares)
    chunks = (work // _WORK_PER_CHUNK).min(threads * _CHUNKS_PER_THREAD).ceil_div(shares)
    job.grain.set(select(in_order, 1, size.ceil_div(chunks)))
    job.share_count.set(shares)
    with control.loop(0, shares) as number:
        _share(job, number).next.set(first := word(number) * size)
        _share(job, number).end.set((first + size).min(count))


def _sleep(pool: Record) -> None:
    _pthread("mutex_lock", pool.mutex.address)
    pool.sleepers.update("add", 1)
    with control.when(pool.open_seats.get(atomic=True).eq(0)):
        _pthread("cond_wait", pool.condition.address, pool.mutex.address)
    pool.sleepers.update("add", -1)
    _pthread("mutex_unlock", pool.mutex.address)


def _worker(address: Scalar) -> list[Scalar]:
    pool = Record(layouts.Pool, address)
    number = pool.numbered.update("add", 1) + 1

    def poll(spins: Scalar, seats: Scalar) -> list[Scalar]:
        def join() -> list[Scalar]:
            with control.when(pool.open_seats.replace(seats, seats - 1)):
                _work(Record(layouts.Job, pool.job.get()), number)
                pool.finished.update("add", 1)
            return [word(0)]

        def idle() -> list[Scalar]:
            machine.pause()
            with control.when(should_sleep := spins >= _SPINS_BEFORE_SLEEP):
                _sleep(pool)
            return [select(should_sleep, 0, spins + 1)]

        return [*control.branch(seats > 0, join, idle), pool.open_seats.get(atomic=True)]

    control.repeat([word(0), pool.open_seats.get(atomic=True)], lambda _, seats: seats >= 0, poll)
    return [word(0)]


def _spawn_workers(pool: Record, wanted: Scalar, worker: Scalar) -> None:
    """Starts workers until there are enough, or the system refuses one."""
    with control.when(pool.workers.get().eq(0)):
        _pthread("mutex_init", pool.mutex.address, 0)
        _pthread("cond_init", pool.condition.address, 0)
    attributes, size = machine.thread_attributes(), Cell(native.stack(8))
    _pthread("attr_init", attributes)
    _pthread("attr_getstacksize", attributes, size.address)
    _pthread("attr_setstacksize", attributes, size.get().max(layouts.STACK_BYTES))

    def start_one(_: Scalar) -> list[Scalar]:
        handle = pool.handles[pool.workers.get()].address
        started = _pthread("create", handle, attributes, worker, pool.address).eq(0)
        pool.workers.set(pool.workers.get() + word(started))
        return [started]

    control.repeat([boolean(True)], lambda ok: ok & (pool.workers.get() < wanted), start_one)
    _pthread("attr_destroy", attributes)


def _read_cpus(pool: Record, mask: Cell) -> Scalar:
    """Takes the caller's CPUs for the pool's, and gives whether they have changed."""
    is_read = control.both(
        pool.keeps_cpus.get().eq(0),
        lambda: machine.get_affinity(mask.address, layouts.CPU_MASK_BYTES),
    )

    def merge_word(part: Scalar, count: Scalar, changed: Scalar) -> list[Scalar]:
        old = pool.allowed_cpus[part].get()
        pool.allowed_cpus[part].set(new := select(is_read, mask[part].get(), old))
        return [count + call_math("ctpop", new), changed | new.ne(old)]

    count, changed = control.fold(0, _MASK_WORDS, [word(0), boolean(False)], merge_word)
    pool.cpu_count.set(count)
    return Scalar(changed.value, unsigned=True)


def _keep_workers_away(pool: Record, cpu: Scalar, mask: Cell) -> None:
    """Sets the workers' affinity to the allowed CPUs other than the caller's `cpu`.

    Linux may otherwise wake a worker on the caller's CPU and leave it there.
    """
    has_others = pool.cpu_count.get() > 1
    with control.loop(0, _MASK_WORDS) as part:
        own = select(has_others & word(part).eq(cpu >> 6), 1 << (cpu & 63), 0)
        mask[part].set(pool.allowed_cpus[part].get() & ~own)
    with control.loop(0, pool.workers.get()) as number:
        machine.set_affinity(pool.handles[number].get(), mask.address, layouts.CPU_MASK_BYTES)


def _prepare_workers(pool: Record, wanted: Scalar, worker: Scalar) -> Scalar:
    """Has up to `wanted` workers ready on the caller's CPUs, and gives how many may help."""
    mask = Cell(native.stack(layouts.CPU_MASK_BYTES))
    cpu, now = machine.current_cpu(), machine.nanoseconds()
    has_moved = (cpu + 1).ne(pool.caller_cpu.get()) | pool.cpu_count.get().eq(0)

    def read_again() -> list[Scalar]:
        pool.caller_cpu.set(cpu + 1)
        pool.cpus_read_at.set(now)
        return [_read_cpus(pool, mask) | has_moved]

    is_due = has_moved | (now - pool.cpus_read_at.get() > _READ_CPUS_EVERY_NS)
    [has_changed] = control.branch(is_due, read_again, lambda: [is_due])
    helpers = select(pool.one_per_cpu.get().ne(0), wanted.min(pool.cpu_count.get() - 1), wanted)
    with control.when(is_short := pool.workers.get() < helpers):
        _spawn_workers(pool, helpers, worker)
    with control.when(has_changed | is_short):
        _keep_workers_away(pool, cpu, mask)
    return helpers


def _open(pool: Record, seats: Scalar) -> None:
    """Lets `seats` workers join the job, and wakes those that sleep."""
    pool.open_seats.update("xchg", seats)
    with control.when(pool.sleepers.get(atomic=True) > 0):
        _pthread("mutex_lock", pool.mutex.address)
        _pthread("mutex_unlock", pool.mutex.address)
        _pthread("cond_broadcast", pool.condition.address)


def join_workers(pool: Record) -> None:
    """Tells the workers to exit, and waits for them. The caller has made the pool busy."""
    _open(pool, word(-1))
    with control.loop(0, pool.workers.get()) as number:
        _pthread("join", pool.handles[number].get(), 0)


def _close(pool: Record, seats: Scalar) -> None:
    """Takes the open seats back, and waits for the workers that have joined."""
    taken = seats - pool.open_seats.update("xchg", 0)

    def wait(spins: Scalar) -> list[Scalar]:
        machine.pause()
        with control.when(spins > _SPINS_BEFORE_YIELD):  # the worker may have lost its CPU
            call_c("sched_yield", returns=32)
        return [spins + 1]

    control.repeat([word(0)], lambda _: pool.finished.get(atomic=True).ne(taken), wait)
    pool.finished.update("xchg", 0)


def _team_member(address: Scalar) -> None:
    job = Record(layouts.Job, address)
    rank = native.call_address(job.team_rank.get()) & 0xFFFFFFFF
    with control.when(rank < job.team_seats.get()):
        _work(job, rank)


def emit_launch() -> func.FuncOp:
    """The `launch` of `abi.Call`."""
    worker = native.define("worker", 1, _worker)
    team_member = native.define("team_member", 1, _team_member)

    def launch(
        call: Scalar, task: Scalar, closure: Scalar, count: Scalar, work: Scalar, one_by_one: Scalar
    ) -> None:
        pool = Record(layouts.Pool, Record(layouts.Call, call).pool.get())
        job = Record.on_stack(layouts.Job)
        wanted = (pool.threads.get().min(count) - 1).min(work // _SHARE_FROM)

        def share() -> Scalar:
            helpers = _prepare_workers(pool, wanted, native.function_address(worker))
            with control.when(helpers > 0):
                _divide(job, count, work, helpers + 1, one_by_one.ne(0))
                pool.job.set(job.address)
                _open(pool, helpers)
                _work(job, word(0))
                _close(pool, helpers)
            pool.busy.update("xchg", 0)
            return helpers > 0

        def share_with_team() -> list[Scalar]:
            """All of the team starts, since OpenMP ends the threads that a region leaves out."""
            size = pool.team_size.get()
            job.team_seats.set(seats := size.min(wanted + 1))
            job.team_rank.set(pool.team_rank.get())
            _divide(job, count, work, seats, one_by_one.ne(0))
            member = native.function_address(team_member)
            native.call_address(pool.team_start.get(), member, job.address, size, 0, returns=False)
            return [boolean(True)]

        def share_somehow() -> Scalar:
            job.task.set(task)
            job.closure.set(closure)
            is_shared: Scalar = control.branch(
                call_c("pthread_self").eq(pool.team_caller.get()),
                share_with_team,
                lambda: [control.both(pool.busy.replace(0, 1), share)],
            )[0]
            return is_shared

        with control.when(~control.both(wanted > 0, share_somehow)):
            native.call_address(task, closure, 0, count, returns=False)

    return native.define("launch", 6, launch)
