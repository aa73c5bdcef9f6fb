"""The diamond's means on a picture of 8 or 16 bits, in a time that does not grow with the distance.

When the diamond of radius D moves down a row, it gains its two lower edges and loses the two upper.
Each edge is a run along a diagonal, so it too changes by only two pixels. Let a be the picture,
with zeros around it, and

    e(r, c) = a(r + D, c) + a(r − D − 1, c)          the diamond's tips
    m(r, c) = a(r − 1, c − D − 1) + a(r − 1, c + D)   the ends of its middle row

Then the edges that fall to the right, those that fall to the left, and the sums are

    A(r, c) = A(r − 1, c − 1) + e(r, c) − m(r, c)
    B(r, c) = B(r − 1, c + 1) + e(r − 1, c + 1) − m(r, c + 1)
    S(r, c) = S(r − 1, c) + A(r, c) + B(r, c)

All are whole numbers, so they are exact. A row may hold several channels side by side, and a step
of one column is then a step of so many values.
"""

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memset

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport UINT8, Buffer, Source, cell_at, write_row
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for, thread_count

cdef enum:
    THREAD_VALUES = 50_000  # So many values repay waking a thread.

# One thread's rows, and its current row of each quantity above. Each pointer is to column 0.
cdef struct Strip:
    Py_ssize_t top, bottom
    int32_t* tips  # e, with a margin to either side
    int32_t* ends  # m, with the same
    # These two pointers move by a pixel at each row, so that a diagonal keeps its address.
    int32_t* falling_right  # A
    int32_t* falling_left  # B + e, which is what the next row needs
    int32_t* sums  # S
    double* counts  # of the diamond's cells that lie inside the picture
    double* means

cdef struct Job:
    Source picture, out
    Py_ssize_t distance, channels
    Py_ssize_t margin  # the values in D + 1 pixels
    Strip* strips


def write_means(Buffer picture, Py_ssize_t channels, Py_ssize_t distance, Buffer out, threads):
    """The picture's rows must be contiguous, and a diamond's sum must fit 31 bits."""
    cdef Py_ssize_t k, rows = picture.source.rows
    cdef double useful_threads = min(1 + <double>rows * picture.source.cols / THREAD_VALUES, rows)
    cdef int workers = thread_count(threads, useful_threads)
    cdef Arena memory = Arena()
    cdef Job job = Job(
        picture=picture.source,
        out=out.source,
        distance=distance,
        channels=channels,
        margin=(distance + 1) * channels,
        strips=<Strip*>memory.take(workers, sizeof(Strip)),
    )
    for k in range(workers):
        job.strips[k] = new_strip(&job, rows * k // workers, rows * (k + 1) // workers, memory)
    parallel_for(blur_strip, &job, workers, workers)


cdef Strip new_strip(const Job* job, Py_ssize_t top, Py_ssize_t bottom, Arena memory) except *:
    cdef Py_ssize_t values = job.picture.cols
    # The diagonals move once for each row, and they start up to 2D rows above the strip.
    cdef Py_ssize_t travel = (bottom - top + 2 * job.distance + 1) * job.channels
    return Strip(
        top=top,
        bottom=bottom,
        tips=zeros(memory, values, job.margin),
        ends=zeros(memory, values, job.margin),
        falling_right=zeros(memory, values, job.margin + travel),
        falling_left=zeros(memory, values, job.margin + travel),
        sums=zeros(memory, values, 0),
        counts=<double*>memory.take(values, sizeof(double)),
        means=<double*>memory.take(values, sizeof(double)),
    )


cdef int32_t* zeros(Arena memory, Py_ssize_t count, Py_ssize_t margin) except NULL:
    return <int32_t*>memory.zeros(count + 2 * margin, sizeof(int32_t)) + margin


cdef void blur_strip(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>argument
    cdef Strip strip = job.strips[index]
    cdef Py_ssize_t row, j, values = job.picture.cols, distance = job.distance
    cdef bint is_cut_short
    # The rows above `first` do not reach the strip, so they count as zeros. The sums can then start
    # from zero too, with a diamond that lies wholly above that row.
    cdef Py_ssize_t first = max(strip.top - distance, 0)
    for row in range(first - distance, strip.bottom):
        memset(strip.tips, 0, values * sizeof(int32_t))
        add_row(job, row + distance, first, strip.tips)
        add_row(job, row - distance - 1, first, strip.tips)
        memset(strip.ends - job.margin, 0, (values + 2 * job.margin) * sizeof(int32_t))
        add_row(job, row - 1, first, strip.ends + job.margin)
        add_row(job, row - 1, first, strip.ends - job.margin + job.channels)
        move_down(job, &strip)
        if row < strip.top:
            continue
        # The counts change only where the picture's top or bottom cuts this diamond or the last.
        is_cut_short = row <= distance or row + distance >= job.picture.rows
        if row == strip.top or is_cut_short:
            count_cells(job, row, strip.counts)
        for j in range(values):
            strip.means[j] = strip.sums[j] / strip.counts[j]
        write_row(&job.out, row, 0, values, strip.means)
        if interrupted(worker):
            return


cdef void add_row(const Job* job, Py_ssize_t row, Py_ssize_t first, int32_t* out) noexcept nogil:
    if not first <= row < job.picture.rows:
        return
    cdef const char* pixels = cell_at(&job.picture.cells, row, 0)
    cdef Py_ssize_t j, count = job.picture.cols
    if job.picture.kind == UINT8:
        for j in range(count):
            out[j] += (<const uint8_t*>pixels)[j]
    else:
        for j in range(count):
            out[j] += (<const uint16_t*>pixels)[j]


cdef void move_down(const Job* job, Strip* strip) noexcept nogil:
    """Apply the three recurrences for one row."""
    cdef Py_ssize_t j, values = job.picture.cols, pixel = job.channels
    strip.falling_right -= pixel
    strip.falling_left += pixel
    for j in range(pixel - job.margin, values):
        strip.falling_right[j] += strip.tips[j] - strip.ends[j]
    for j in range(values + job.margin - pixel):
        strip.falling_left[j] += strip.tips[j] - strip.ends[j + pixel]
    for j in range(values):
        strip.sums[j] += strip.falling_right[j] + strip.falling_left[j] - strip.tips[j]


cdef void count_cells(const Job* job, Py_ssize_t row, double* counts) noexcept nogil:
    """Count the diamond's cells inside the picture, by inclusion and exclusion.

    A diamond that reaches n cells beyond an edge has n² cells there. Those beyond two edges, which
    form a triangle, are then subtracted twice.
    """
    cdef Py_ssize_t distance = job.distance
    cdef Py_ssize_t cols = job.picture.cols // job.channels
    cdef Py_ssize_t col, k, count
    cdef Py_ssize_t left, right  # These four are how far it reaches beyond each edge.
    cdef Py_ssize_t up = max(distance - row, 0)
    cdef Py_ssize_t down = max(distance - (job.picture.rows - 1 - row), 0)
    for col in range(cols):
        left = max(distance - col, 0)
        right = max(distance - (cols - 1 - col), 0)
        count = 2 * distance * (distance + 1) + 1 - up * up - down * down
        if left > 0 or right > 0:
            count -= left * left + right * right
            count += triangle(up + left - distance - 1) + triangle(up + right - distance - 1)
            count += triangle(down + left - distance - 1) + triangle(down + right - distance - 1)
        for k in range(job.channels):
            counts[col * job.channels + k] = count


cdef inline Py_ssize_t triangle(Py_ssize_t side) noexcept nogil:
    return side * (side + 1) // 2 if side > 0 else 0
