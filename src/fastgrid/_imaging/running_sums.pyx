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

All are whole numbers, so they are exact. Colours stay side by side, as they lie.
"""

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memset

from fastgrid._runtime.arena cimport Arena
from fastgrid._runtime.buffer cimport UINT8, Buffer, Source, cell_at, write_row
from fastgrid._runtime.simd cimport ceil_div
from fastgrid._runtime.threads cimport Worker, interrupted, parallel_for, thread_count

cdef enum:
    THREAD_VALUES = 50_000  # that repay waking a thread

cdef struct Band:
    Py_ssize_t top, bottom
    # Each starts at column 0, and has a margin to either side.
    int32_t* tips
    int32_t* ends
    int32_t* falling_right  # A and B slide by a pixel a row, so they are updated in place.
    int32_t* falling_left  # B + e, which is what the next row needs
    int32_t* sums
    double* counts
    double* means

cdef struct Blur:
    Source picture, out
    Py_ssize_t distance, channels
    Py_ssize_t margin  # values in D + 1 pixels
    Band* bands


def write_means(Buffer picture, Py_ssize_t channels, Py_ssize_t distance, Buffer out, threads):
    """The picture's rows are contiguous, and a diamond's sum fits 31 bits."""
    cdef Py_ssize_t k, rows = picture.source.rows, values = picture.source.cols
    cdef int workers = thread_count(threads, min(1 + <double>rows * values / THREAD_VALUES, rows))
    cdef Arena memory = Arena()
    cdef Blur job = Blur(picture.source, out.source, distance, channels, (distance + 1) * channels,
                         <Band*>memory.take(workers, sizeof(Band)))
    cdef Py_ssize_t slide = (ceil_div(rows, workers) + 2 * distance + 1) * channels
    for k in range(workers):
        job.bands[k] = Band(
            rows * k // workers, rows * (k + 1) // workers,
            zeros(memory, values, job.margin), zeros(memory, values, job.margin),
            zeros(memory, values, job.margin + slide), zeros(memory, values, job.margin + slide),
            zeros(memory, values, 0),
            <double*>memory.take(values, sizeof(double)),
            <double*>memory.take(values, sizeof(double)),
        )
    parallel_for(blur_band, &job, workers, workers)


cdef int32_t* zeros(Arena memory, Py_ssize_t count, Py_ssize_t margin) except NULL:
    return <int32_t*>memory.zeros(count + 2 * margin, sizeof(int32_t)) + margin


cdef void blur_band(void* argument, Py_ssize_t index, Worker* worker) noexcept nogil:
    """It starts with the diamond just above the first row that it needs, and no sum."""
    cdef const Blur* job = <Blur*>argument
    cdef Band band = job.bands[index]
    cdef Py_ssize_t row, j, values = job.picture.cols, distance = job.distance
    cdef Py_ssize_t first = max(band.top - distance, 0)
    for row in range(first - distance, band.bottom):
        memset(band.tips, 0, values * sizeof(int32_t))
        memset(band.ends - job.margin, 0, (values + 2 * job.margin) * sizeof(int32_t))
        add_row(job, row + distance, first, band.tips)
        add_row(job, row - distance - 1, first, band.tips)
        add_row(job, row - 1, first, band.ends + job.margin)
        add_row(job, row - 1, first, band.ends - job.margin + job.channels)
        move_down(job, &band)
        if row < band.top:
            continue
        if row == band.top or row <= distance or row + distance >= job.picture.rows:
            count_cells(job, row, band.counts)
        for j in range(values):
            band.means[j] = band.sums[j] / band.counts[j]
        write_row(&job.out, row, 0, values, band.means)
        if interrupted(worker):
            return


cdef void add_row(const Blur* job, Py_ssize_t row, Py_ssize_t first, int32_t* out) noexcept nogil:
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


cdef void move_down(const Blur* job, Band* band) noexcept nogil:
    cdef Py_ssize_t j, values = job.picture.cols, pixel = job.channels
    band.falling_right -= pixel
    band.falling_left += pixel
    for j in range(pixel - job.margin, values):
        band.falling_right[j] += band.tips[j] - band.ends[j]
    for j in range(values + job.margin - pixel):
        band.falling_left[j] += band.tips[j] - band.ends[j + pixel]
    for j in range(values):
        band.sums[j] += band.falling_right[j] + band.falling_left[j] - band.tips[j]


cdef void count_cells(const Blur* job, Py_ssize_t row, double* counts) noexcept nogil:
    """The whole diamond, less what lies beyond each edge, plus what lies beyond two."""
    cdef Py_ssize_t col, k, count, distance = job.distance, cols = job.picture.cols // job.channels
    cdef Py_ssize_t left, right  # how far the diamond reaches beyond an edge
    cdef Py_ssize_t up = max(distance - row, 0)
    cdef Py_ssize_t down = max(distance - (job.picture.rows - 1 - row), 0)
    for col in range(cols):
        left = max(distance - col, 0)
        right = max(distance - (cols - 1 - col), 0)
        count = 2 * distance * (distance + 1) + 1 - up * up - down * down
        if left or right:
            count -= left * left + right * right
            count += triangle(up + left - distance - 1) + triangle(up + right - distance - 1)
            count += triangle(down + left - distance - 1) + triangle(down + right - distance - 1)
        for k in range(job.channels):
            counts[col * job.channels + k] = count


cdef inline Py_ssize_t triangle(Py_ssize_t side) noexcept nogil:
    return side * (side + 1) // 2 if side > 0 else 0
