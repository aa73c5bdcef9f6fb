"""A two-dimensional buffer of any native number type, and how kernels read its rows."""

from libc.math cimport NAN, fabs
from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)

from fastgrid._runtime.simd cimport ceil_div


cdef enum Kind:
    FLOAT64, FLOAT32, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL

cdef enum Layer:  # what a kernel sees when it reads the cells
    VALUES
    PRESENCE  # 1 where a cell has data, else 0
    MAGNITUDES
    BELOW_CEILING  # the values smaller in magnitude than `ceiling`, else 0

cdef struct Strided:
    char* data
    Py_ssize_t row_stride, col_stride  # in bytes

cdef struct Source:  # a Buffer, as code without the GIL takes it
    Py_ssize_t rows, cols
    Kind kind
    Strided cells
    Strided mask  # bytes, non-zero where a cell is missing; `data` may be NULL
    Layer layer
    double ceiling

cdef union Bits:  # the two readings of a double
    uint64_t word
    double number

cdef struct Box:
    Py_ssize_t top, left, rows, cols

cdef struct Tiling:
    Box area
    Py_ssize_t rows, cols  # of a whole tile


cdef inline Py_ssize_t tile_count(Tiling tiles) noexcept nogil:
    return ceil_div(tiles.area.rows, tiles.rows) * ceil_div(tiles.area.cols, tiles.cols)


cdef inline Box tile_at(Tiling tiles, Py_ssize_t index) noexcept nogil:
    """Tiles are numbered in reading order. The last of a row or a column is cut short."""
    cdef Py_ssize_t across = ceil_div(tiles.area.cols, tiles.cols)
    cdef Py_ssize_t top = index // across * tiles.rows
    cdef Py_ssize_t left = index % across * tiles.cols
    return Box(tiles.area.top + top, tiles.area.left + left,
               min(tiles.rows, tiles.area.rows - top), min(tiles.cols, tiles.area.cols - left))


cdef class Buffer:
    cdef Source source
    cdef Py_buffer buffer
    cdef object owner

    @staticmethod
    cdef Buffer wrap(object owner, void* data, Py_ssize_t rows, Py_ssize_t cols, Kind kind)
    cdef void* packed(self, Kind kind) except NULL
    cdef void* pitched(self, Kind kind, Py_ssize_t pitch) except NULL


# Part of a row: where it lies if it holds doubles, and otherwise converted in `scratch`. Its loops
# are slow to compile, so this one copy serves every caller but a vector kernel's inner loop.
cdef const double* read_doubles(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                Py_ssize_t count, double* scratch) noexcept nogil


ctypedef fused Number:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused Real:
    double
    float


cdef inline char* cell_at(const Strided* plane, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return plane.data + row * plane.row_stride + col * plane.col_stride


cdef inline double as_double(Number value) noexcept nogil:
    """Below AVX-512 no vector instruction converts 64-bit integers, so they go in halves."""
    cdef uint64_t sign = 1ULL << 63 if Number is int64_t else 0
    cdef Bits low, high
    if Number is int64_t or Number is uint64_t:
        low.word = <uint64_t>value & 0xFFFFFFFFULL | 0x4330000000000000ULL  # 2^52 + the low half
        high.word = (<uint64_t>value ^ sign) >> 32 | 0x4530000000000000ULL  # 2^84 + the high half
        return (high.number - (2.0**84 + sign + 2.0**52)) + low.number
    else:
        return <double>value


cdef inline void widen(const Number* first, Py_ssize_t stride, Py_ssize_t count,
                       Real* out) noexcept nogil:
    cdef Py_ssize_t j
    if stride == sizeof(Number):
        for j in range(count):
            out[j] = <Real>as_double(first[j]) if sizeof(Number) == 8 else <Real>first[j]
    else:
        for j in range(count):
            out[j] = <double>(<const Number*>(<const char*>first + j * stride))[0]


cdef inline void blank(Real* values, Py_ssize_t count, const char* mask,
                       Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t j
    if stride == 1:
        for j in range(count):
            values[j] = NAN if mask[j] else values[j]
    else:
        for j in range(count):
            values[j] = NAN if mask[j * stride] else values[j]


cdef inline bint is_plain(const Source* source, Py_ssize_t size) noexcept nogil:
    """Whether rows can be used where they lie, as floats of this size."""
    return (source.kind == (FLOAT64 if size == 8 else FLOAT32) and source.cells.col_stride == size
            and source.mask.data == NULL and source.layer == VALUES)


cdef inline void convert_row(const Source* source, Py_ssize_t row, Py_ssize_t col,
                             Py_ssize_t count, Real* out) noexcept nogil:
    """Write part of a row of the source's layer, with NaN for a missing value."""
    cdef const char* first = cell_at(&source.cells, row, col)
    cdef Py_ssize_t j, stride = source.cells.col_stride
    cdef double ceiling = source.ceiling
    if source.kind == FLOAT64:
        widen(<const double*>first, stride, count, out)
    elif source.kind == FLOAT32:
        widen(<const float*>first, stride, count, out)
    elif source.kind == INT8:
        widen(<const int8_t*>first, stride, count, out)
    elif source.kind == INT16:
        widen(<const int16_t*>first, stride, count, out)
    elif source.kind == INT32:
        widen(<const int32_t*>first, stride, count, out)
    elif source.kind == INT64:
        widen(<const int64_t*>first, stride, count, out)
    elif source.kind == UINT16:
        widen(<const uint16_t*>first, stride, count, out)
    elif source.kind == UINT32:
        widen(<const uint32_t*>first, stride, count, out)
    elif source.kind == UINT64:
        widen(<const uint64_t*>first, stride, count, out)
    else:
        widen(<const uint8_t*>first, stride, count, out)
    if source.kind == BOOL:  # any non-zero byte is True; Pillow's are 255
        for j in range(count):
            out[j] = 1.0 if out[j] != 0 else 0.0
    if source.mask.data != NULL:
        blank(out, count, cell_at(&source.mask, row, col), source.mask.col_stride)

    if source.layer == PRESENCE:
        for j in range(count):
            out[j] = 1.0 if out[j] == out[j] else 0.0
    elif source.layer == MAGNITUDES:
        for j in range(count):
            out[j] = fabs(out[j])
    elif source.layer == BELOW_CEILING:
        for j in range(count):
            out[j] = out[j] if fabs(out[j]) < ceiling else 0.0


cdef inline void write_row(const Source* target, Py_ssize_t row, Py_ssize_t col, Py_ssize_t count,
                           const Real* values) noexcept nogil:
    """Store part of a row in a buffer of float64 or float32."""
    cdef char* first = cell_at(&target.cells, row, col)
    cdef Py_ssize_t j, stride = target.cells.col_stride
    if target.kind == FLOAT64:
        for j in range(count):
            (<double*>(first + j * stride))[0] = values[j]
    elif stride == sizeof(float):
        for j in range(count):
            (<float*>first)[j] = values[j]
    else:
        for j in range(count):
            (<float*>(first + j * stride))[0] = values[j]
