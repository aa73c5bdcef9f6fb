"""Parallel loops, and Ctrl-C."""


cdef struct Worker:  # the thread that runs a task
    int slot  # below `workers`, and 0 for the calling thread: an index for private scratch
    Py_ssize_t* stop  # not 0 once the call is interrupted; its threads share it
    double next_poll  # when to run signal handlers again


ctypedef void (*Task)(void* job, Py_ssize_t index, Worker* worker) noexcept nogil

cpdef int thread_count(workers, double useful=*) except -1

# Run task(job, index, worker) for each index below `count`, without the GIL. The calling thread
# takes index 0.
cdef int parallel_for(Task task, void* job, Py_ssize_t count, int workers) except -1

# The same from inside a task. Only the calling thread may ask for more than one worker.
cdef void nested_for(Task task, void* job, Py_ssize_t count, int workers,
                     Worker* caller) noexcept nogil

# Whether a signal handler raised. A task that can run long asks, and returns early if so.
cdef bint interrupted(Worker* worker) noexcept nogil

# Call a Python function on a view of doubles, from the calling thread's task. If it raises, the
# loop ends as it does for a signal.
cdef void call_back(void* function, double* values, Py_ssize_t count, Worker* caller) noexcept nogil
