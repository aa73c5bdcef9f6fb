"""Count the cells that a search takes, to look for Ctrl-C now and then, and to end a trial.

A trial is a search that is allowed only so many cells.
"""

from fastgrid._runtime.threads cimport Worker, interrupted

cdef enum:
    NO_TRIAL = 0
    POLL_CELLS = 1 << 14  # between looks for Ctrl-C: enough to hide the cost of reading the clock

cdef struct Pacer:
    Py_ssize_t cells_left  # until the next look, or the end of the trial
    bint is_trial
    Worker worker
    Py_ssize_t stop  # the worker's flag


cdef inline void start_pacer(Pacer* pacer, Py_ssize_t trial) noexcept nogil:
    """`trial` is the number of cells allowed, or NO_TRIAL."""
    pacer.is_trial = trial != NO_TRIAL
    pacer.cells_left = trial if pacer.is_trial else <Py_ssize_t>POLL_CELLS
    pacer.stop = 0
    pacer.worker = Worker(0, &pacer.stop, 0)


cdef inline bint count_cells(Pacer* pacer, Py_ssize_t cells) except -1 nogil:
    """Count some cells, and return whether a trial has ended. A signal's handler may raise."""
    pacer.cells_left -= cells
    if pacer.cells_left > 0:
        return False
    pacer.cells_left = POLL_CELLS
    if interrupted(&pacer.worker):
        return -1  # The handler's exception is set.
    return pacer.is_trial
