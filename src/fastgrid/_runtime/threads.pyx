"""A pool of parked threads, and the polling that lets Ctrl-C end their work.

OpenMP hangs after fork and stalls when a core is busy, so the pool is our own. The calling thread
takes the first task, and then it and the helpers take the others in turn. One call owns the helpers
at a time; a call that finds them taken runs alone.

Only the calling thread may run Python's signal handlers. It does so now and then, and if one
raises, it sets a flag that the helpers see.
"""

from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.math cimport INFINITY

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.simd cimport fetch_add, peek

import os

from fastgrid._limits import MAX_WORKERS
from fastgrid._runtime.dispatch import WORKERS


# Objects are declared as void*, so that an exception can stay pending while the loop ends.
cdef extern from "Python.h" nogil:
    ctypedef int PyGILState_STATE
    PyGILState_STATE PyGILState_Ensure()
    void PyGILState_Release(PyGILState_STATE)
    PyThread_type_lock PyThread_allocate_lock()
    enum: PyBUF_WRITE
    void* call_function "PyObject_CallFunction"(void*, const char*, ...)
    void* memory_view "PyMemoryView_FromMemory"(char*, Py_ssize_t, int)
    void release "Py_DecRef"(void*)
    int check_signals "PyErr_CheckSignals"()
    unsigned long start_thread "PyThread_start_new_thread"(void (*)(void*) noexcept nogil, void*)
    int acquire_timed "PyThread_acquire_lock_timed"(PyThread_type_lock, long long micros, int)

cdef extern from "<time.h>" nogil:
    struct timespec:
        long tv_sec, tv_nsec
    int TIME_UTC
    int timespec_get(timespec*, int)


cpdef int thread_count(workers, double useful=INFINITY) except -1:
    """Threads for work that can use `useful` of them. None asks for the default."""
    if useful < 2:
        return 1
    if workers is None:
        workers = default_workers()
    return <int>min(<double>min(workers, MAX_WORKERS), useful)


cdef default_workers():
    if WORKERS:
        return int(WORKERS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


# Waking a parked thread takes tens of microseconds, so a thread spins about that long first.
cdef double SPIN_SECONDS = 100e-6
cdef double POLL_SECONDS = 0.05

cdef struct Work:
    Task task
    void* job
    Py_ssize_t count
    Py_ssize_t next  # the first task that no thread has taken
    Py_ssize_t* stop

cdef struct Helper:
    int slot
    PyThread_type_lock start, done  # held while there is nothing to signal
    Work* work

cdef Arena pool_memory = Arena()
cdef Helper* helpers = <Helper*>pool_memory.take(MAX_WORKERS, sizeof(Helper))
cdef int helper_count = 0
cdef Py_ssize_t callers = 0  # the call that raises this from 0 owns the helpers


def _forget_helpers():
    global helper_count, callers
    helper_count = callers = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)


cdef double now() noexcept nogil:
    cdef timespec time
    timespec_get(&time, TIME_UTC)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef bint is_time_to_poll(Worker* worker) noexcept nogil:
    """The first question only starts the timer, so a short call never takes the GIL."""
    cdef double time = now()
    if worker.next_poll - POLL_SECONDS <= time < worker.next_poll:  # The clock may be set back.
        return False
    cdef bint was_started = worker.next_poll != 0
    worker.next_poll = time + POLL_SECONDS
    return was_started


cdef bint interrupted(Worker* worker) noexcept nogil:
    if peek(worker.stop):
        return True
    if worker.slot != 0 or not is_time_to_poll(worker):
        return False
    cdef PyGILState_STATE state = PyGILState_Ensure()
    cdef bint raised = check_signals() < 0
    PyGILState_Release(state)
    if raised:
        fetch_add(worker.stop, 1)
    return raised


cdef void call_back(void* function, double* values, Py_ssize_t count,
                    Worker* caller) noexcept nogil:
    if peek(caller.stop):
        return
    cdef PyGILState_STATE state = PyGILState_Ensure()
    cdef void* view = memory_view(<char*>values, count * sizeof(double), PyBUF_WRITE)
    cdef void* result = call_function(function, "N", view)
    if result == NULL:
        fetch_add(caller.stop, 1)
    release(result)
    PyGILState_Release(state)


cdef void take_tasks(Work* work, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Run the task `index`, and then others until none is left."""
    while index < work.count:
        work.task(work.job, index, worker)
        index = fetch_add(&work.next, 1)
        if index < work.count and interrupted(worker):
            return


cdef bint acquire_soon(PyThread_type_lock lock) noexcept nogil:
    cdef double began = now()
    while not PyThread_acquire_lock(lock, NOWAIT_LOCK):
        if not 0 <= now() - began < SPIN_SECONDS:
            return False
    return True


cdef void run_helper(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef Worker worker
    while True:
        if not acquire_soon(helper.start):
            PyThread_acquire_lock(helper.start, WAIT_LOCK)
        worker = Worker(helper.slot, helper.work.stop, 0)
        take_tasks(helper.work, fetch_add(&helper.work.next, 1), &worker)
        PyThread_release_lock(helper.done)


cdef int start_helpers(int wanted) noexcept nogil:
    """Start helpers until there are `wanted`, or the system has no more to give."""
    global helper_count
    cdef Helper* helper
    while helper_count < wanted:
        helper = &helpers[helper_count]
        helper.slot = helper_count + 1
        helper.start = PyThread_allocate_lock()
        helper.done = PyThread_allocate_lock()
        if helper.start == NULL or helper.done == NULL:
            break
        PyThread_acquire_lock(helper.start, WAIT_LOCK)
        PyThread_acquire_lock(helper.done, WAIT_LOCK)
        if start_thread(run_helper, helper) == <unsigned long>-1:
            break
        helper_count += 1
    return min(wanted, helper_count)


cdef void wait_for(Helper* helper, Worker* caller) noexcept nogil:
    # Taking `start` back withdraws the work from a helper that has not woken yet.
    if PyThread_acquire_lock(helper.start, NOWAIT_LOCK) or acquire_soon(helper.done):
        return
    while not acquire_timed(helper.done, <long long>(1e6 * POLL_SECONDS), 0):
        interrupted(caller)


cdef int claim_helpers(int wanted) noexcept nogil:
    """Return how many helpers this call now owns. If any, it must lower `callers` when done."""
    cdef int claimed = 0
    if fetch_add(&callers, 1) == 0:
        claimed = start_helpers(wanted)
    if not claimed:
        fetch_add(&callers, -1)
    return claimed


cdef void nested_for(Task task, void* job, Py_ssize_t count, int workers,
                     Worker* caller) noexcept nogil:
    cdef Work work = Work(task=task, job=job, count=count, next=1, stop=caller.stop)
    cdef int k, helping = 0
    if workers > 1 and count > 1:
        helping = claim_helpers(min(workers, count) - 1)
    for k in range(helping):
        helpers[k].work = &work
        PyThread_release_lock(helpers[k].start)
    take_tasks(&work, 0, caller)
    for k in range(helping):
        wait_for(&helpers[k], caller)
    if helping:
        fetch_add(&callers, -1)


cdef int parallel_for(Task task, void* job, Py_ssize_t count, int workers) except -1:
    cdef Py_ssize_t stop = 0
    cdef Worker caller = Worker(0, &stop, 0)
    with nogil:
        nested_for(task, job, count, workers, &caller)
    return -1 if stop else check_signals()


cdef class Call:
    """A Python function, and what came of calling it."""

    cdef object function, result, error

    def __init__(self, function):
        self.function = function


cdef void run_call(void* calls, Py_ssize_t index, Worker* worker) noexcept with gil:
    cdef Call call = (<tuple>calls)[index]
    try:
        call.result = call.function()
    except BaseException as error:
        call.error = error


def overlap(foreground, background):
    """Call `foreground` on this thread and return its result, while a helper calls `background`.

    If both raise, the error is that of `background`.
    """
    cdef Call here = Call(foreground)
    cdef Call aside = Call(background)
    cdef tuple calls = (here, aside)
    parallel_for(run_call, <void*>calls, 2, 2)
    if aside.error is not None:
        raise aside.error
    if here.error is not None:
        raise here.error
    return here.result
