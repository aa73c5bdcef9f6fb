"""The buffer that kernels take.

Typed memoryviews would need a copy of each kernel per dtype, and they import `collections` at
start-up, which costs `fastgrid reach` more than its search does.
"""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_WRITE, PyBuffer_Release, PyObject_GetBuffer
from cpython.memoryview cimport PyMemoryView_FromMemory

from fastgrid._runtime.simd cimport lowest_bit


cdef Py_ssize_t[11] ITEM_SIZES = [8, 4, 1, 2, 4, 8, 1, 2, 4, 8, 1]  # by Kind


cdef Kind kind_of(const Py_buffer* buffer) except *:
    cdef const char* code = buffer.format
    if code[0] in b"@=":  # native byte order
        code += 1
    cdef int doublings = lowest_bit(buffer.itemsize)  # Each integer kind is twice the last.
    if code[0] in b"dg" and buffer.itemsize == 8:  # On Windows a long double is a double.
        return FLOAT64
    if code[0] == b"f":
        return FLOAT32
    if code[0] == b"?":
        return BOOL
    if code[0] in b"bhilq":
        return <Kind>(INT8 + doublings)
    if code[0] in b"BHILQ":
        return <Kind>(UINT8 + doublings)
    raise TypeError(f"no kernel reads buffers of format {buffer.format.decode()!r}")


cdef const double* read_doubles(const Source* source, Py_ssize_t row, Py_ssize_t col,
                                Py_ssize_t count, double* scratch) noexcept nogil:
    if is_plain(source, sizeof(double)):
        return <const double*>cell_at(&source.cells, row, col)
    convert_row(source, row, col, count, scratch)
    return scratch


cdef class Buffer:
    """A view of an aligned 2-D buffer, and of an optional mask of the same shape."""

    def __init__(self, cells, Buffer mask=None):
        PyObject_GetBuffer(cells, &self.buffer, PyBUF_RECORDS_RO)
        if self.buffer.ndim != 2:
            raise TypeError("a grid has two dimensions")
        self.source.rows, self.source.cols = self.buffer.shape[0], self.buffer.shape[1]
        self.source.kind = kind_of(&self.buffer)
        self.source.cells = Strided(
            <char*>self.buffer.buf, self.buffer.strides[0], self.buffer.strides[1]
        )
        if mask is not None:
            self.owner = mask
            self.source.mask = mask.source.cells

    @staticmethod
    cdef Buffer wrap(object owner, void* data, Py_ssize_t rows, Py_ssize_t cols, Kind kind):
        """View row-major memory that `owner` keeps alive."""
        cdef Buffer grid = Buffer.__new__(Buffer)
        cdef Py_ssize_t size = ITEM_SIZES[<int>kind]
        grid.owner = owner
        grid.source.rows, grid.source.cols = rows, cols
        grid.source.kind = kind
        grid.source.cells = Strided(<char*>data, cols * size, size)
        return grid

    cdef void* packed(self, Kind kind) except NULL:
        """The cells, which must be of this kind and lie in row order with no gaps."""
        return self.pitched(kind, self.source.cols)

    cdef void* pitched(self, Kind kind, Py_ssize_t pitch) except NULL:
        """The same, where each row starts `pitch` cells after the last."""
        cdef const Source* source = &self.source
        cdef Py_ssize_t size = ITEM_SIZES[<int>kind]
        cdef bint cols_fit = source.cols <= 1 or source.cells.col_stride == size
        cdef bint rows_fit = source.rows <= 1 or source.cells.row_stride == pitch * size
        if not (source.kind == kind and cols_fit and rows_fit):
            raise TypeError("this kernel needs contiguous rows of its own type")
        return source.cells.data

    @property
    def shape(self):
        return self.source.rows, self.source.cols

    def transposed(self):
        cdef Buffer result = Buffer.__new__(Buffer)
        cdef Source* source = &result.source
        result.owner = self
        source[0] = self.source
        source.rows, source.cols = source.cols, source.rows
        source.cells = Strided(source.cells.data, source.cells.col_stride, source.cells.row_stride)
        source.mask = Strided(source.mask.data, source.mask.col_stride, source.mask.row_stride)
        return result

    @property
    def is_by_columns(self):
        """Whether cells lie nearer in memory down a column than along a row."""
        return (self.source.rows > 1 and self.source.cols > 1
                and 0 < abs(self.source.cells.row_stride) < abs(self.source.cells.col_stride))

    def memory(self):
        """A writable view of a contiguous grid's memory, for as long as the grid is kept."""
        cdef Kind kind = self.source.kind
        cdef Py_ssize_t size = self.source.rows * self.source.cols * ITEM_SIZES[<int>kind]
        return PyMemoryView_FromMemory(<char*>self.packed(kind), size, PyBUF_WRITE)

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)
