"""A pool of parked threads, and the polling that lets Ctrl-C end their work.

OpenMP hangs after fork and stalls when a core is busy, so the pool is our own. The caller takes
tasks too. One call owns the helpers at a time; a call that finds them taken runs alone.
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
        if WORKERS:
            workers = int(WORKERS)
        elif hasattr(os, "sched_getaffinity"):
            workers = len(os.sched_getaffinity(0))
        else:
            workers = os.cpu_count() or 1
    return <int>min(<double>min(workers, MAX_WORKERS), useful)


# Waking a parked thread takes tens of microseconds, so a thread spins about that long first.
cdef double SPIN_SECONDS = 100e-6
cdef double POLL_SECONDS = 0.05

cdef struct Work:
    Task task
    void* job
    Py_ssize_t count, next
    Py_ssize_t* stop

cdef struct Helper:
    int slot
    PyThread_type_lock start, done  # held while there is nothing to signal
    Work* work

cdef Arena pool_memory = Arena()
cdef Helper* helpers = <Helper*>pool_memory.take(MAX_WORKERS, sizeof(Helper))
cdef int helper_count = 0
cdef Py_ssize_t callers = 0


def _forget_helpers():
    global helper_count, callers
    helper_count = callers = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)


cdef double now() noexcept nogil:
    cdef timespec time
    timespec_get(&time, TIME_UTC)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef bint interrupted(Worker* worker) noexcept nogil:
    cdef PyGILState_STATE state
    cdef double time
    if peek(worker.stop):
        return True
    if worker.slot != 0:
        return False
    time = now()
    if worker.next_poll - POLL_SECONDS <= time < worker.next_poll:
        return False
    cdef bint first = worker.next_poll == 0  # a call that ends quickly never reads the clock
    worker.next_poll = time + POLL_SECONDS
    if first:
        return False
    state = PyGILState_Ensure()
    cdef bint raised = check_signals() < 0
    PyGILState_Release(state)
    fetch_add(worker.stop, raised)
    return raised


cdef void call_back(void* function, double* values, Py_ssize_t count,
                    Worker* caller) noexcept nogil:
    if peek(caller.stop):
        return
    cdef PyGILState_STATE state = PyGILState_Ensure()
    cdef void* view = memory_view(<char*>values, count * sizeof(double), PyBUF_WRITE)
    cdef void* result = call_function(function, "N", view)
    fetch_add(caller.stop, result == NULL)
    release(result)
    PyGILState_Release(state)


cdef void take_tasks(Work* work, Worker* worker) noexcept nogil:
    cdef Py_ssize_t index = fetch_add(&work.next, 1)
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
        take_tasks(helper.work, &worker)
        PyThread_release_lock(helper.done)


cdef int start_helpers(int wanted) noexcept nogil:
    """Start helpers until there are `wanted`, or the system has no more to give."""
    global helper_count
    cdef Helper* helper
    while helper_count < wanted:
        helper = &helpers[helper_count]
        helper[0] = Helper(
            helper_count + 1, PyThread_allocate_lock(), PyThread_allocate_lock(), NULL
        )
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


cdef void nested_for(Task task, void* job, Py_ssize_t count, int workers,
                     Worker* caller) noexcept nogil:
    cdef Work work = Work(task, job, count, 0, caller.stop)
    cdef int k, helping = 0
    if workers < 2 or count < 2:
        take_tasks(&work, caller)
        return
    if fetch_add(&callers, 1) == 0:
        helping = start_helpers(min(workers, count) - 1)
    if not helping:
        fetch_add(&callers, -1)
    for k in range(helping):
        helpers[k].work = &work
        PyThread_release_lock(helpers[k].start)
    take_tasks(&work, caller)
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
