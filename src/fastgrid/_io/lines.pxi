"""Read lines of numbers from a stream, as people type them and as spreadsheets save them.

The text comes in chunks, and only its whole tokens are looked at, so the place where a chunk ends
makes no difference. No more text is asked for than the line in hand needs.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport isfinite
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memcpy, memmove

from fastgrid._runtime.arena cimport Arena

from fastgrid._limits import MAX_MAP_SIDE

include "fastgrid/_io/decimals.pxi"

cdef enum:
    CHUNK = 1 << 18  # bytes
    SLACK = 8  # bytes after the text, for a last newline and for looking ahead
    FIRST_ROOM = 1024  # values
    LARGE_ROOM = 1 << 18  # values in a huge page, which costs less than growing through small ones

cdef enum Gap:  # flags for what lies between two values
    BLANK = 1
    COMMA = 2
    SEMICOLON = 4
    EMPTY_CELL = 8  # a second comma or semicolon

cdef struct Line:  # what has been read of the line in hand
    Py_ssize_t values
    int gap  # since the last value
    int inner_gaps  # between any two values
    Py_ssize_t tight_commas  # those with a digit on both sides
    bint ends_in_digit  # the last value does


cdef inline Gap gap_of(uint8_t separator) noexcept nogil:
    if separator == b",":
        return COMMA
    if separator == b";":
        return SEMICOLON
    return BLANK


cdef inline bint starts_number(const uint8_t* text) noexcept:
    if text[0] in b"+-":
        text += 1
    if text[0] == b".":
        text += 1
    return is_digit(text[0])


cdef bint is_nan(const uint8_t* text) noexcept:
    return (memcmp(text, b"nan", 3) == 0 or memcmp(text, b"NaN", 3) == 0) and ENDS_TOKEN[text[3]]


cdef bint has_only(const uint8_t* start, const uint8_t* end, uint8_t highest) noexcept:
    """Whether every byte is a digit up to `highest`."""
    while start < end and ZERO <= start[0] <= highest:
        start += 1
    return start == end


cdef fault(Py_ssize_t line, cause):
    return ValueError(f"line {line}: {cause}")


@cython.final
cdef class Lines:
    """Appends the numbers of each line to `values`. A fault is a ValueError that names its line."""

    cdef object read_into
    cdef bytearray chunk
    cdef Py_ssize_t filled  # bytes of the chunk
    cdef const uint8_t* cursor
    cdef const uint8_t* limit  # just past the chunk's last separator
    cdef bint is_exhausted

    cdef Line line
    cdef Py_ssize_t line_number
    cdef bint follows_return  # so that CR LF counts as one line end

    cdef Arena memory
    cdef double* values
    cdef Py_ssize_t count, room

    cdef bint allows_titles  # lines that do not start with a number
    cdef bint saw_title
    cdef Py_ssize_t binary_width  # if not 0, values are 0 or 1, and may be packed so many to a row

    def __init__(self, read_into):
        self.read_into = read_into
        self.chunk = bytearray(CHUNK)
        self.cursor = self.limit = self.text()
        self.line_number = 1
        self.move_values(FIRST_ROOM)

    cdef uint8_t* text(self) noexcept:
        return <uint8_t*>PyByteArray_AS_STRING(self.chunk)

    cdef bint has_more(self) noexcept:
        """Whether any of another token has come already."""
        cdef const uint8_t* end = self.text() + self.filled
        cdef const uint8_t* text = self.cursor
        while text < end and ENDS_TOKEN[text[0]]:
            text += 1
        return text < end

    cdef int move_values(self, Py_ssize_t room) except -1:
        """Move to new memory. The old lives on for as long as a grid refers to it."""
        cdef Arena memory = Arena()
        cdef double* values = <double*>memory.take(room, sizeof(double))
        if self.count:
            memcpy(values, self.values, self.count * sizeof(double))
        self.memory = memory
        self.values = values
        self.room = room
        return 0

    cdef int make_room(self, Py_ssize_t more) except -1:
        """Room follows the values that have come, never a header's claim."""
        if self.count + more > self.room:
            self.move_values(max(self.count + more, 2 * self.room, LARGE_ROOM))
        return 0

    cdef int read_more(self) except -1:
        """Add to the chunk. At the end of the input, add a newline."""
        if self.filled >= len(self.chunk) - SLACK:
            if self.filled > MAX_MAP_SIDE:
                raise fault(self.line_number, f"a value is over {MAX_MAP_SIDE:,} bytes long")
            self.chunk = self.chunk + bytes(len(self.chunk))
        space = memoryview(self.chunk)[self.filled : len(self.chunk) - SLACK]
        cdef Py_ssize_t received = self.read_into(space)
        if not received:
            self.is_exhausted = True
            self.text()[self.filled] = b"\n"
            received = 1
        self.filled += received
        return 0

    cdef bint refill(self) except -1:
        """Drop the text before `limit`, and bring in more whole tokens. False if there are none."""
        cdef Py_ssize_t start, end
        if self.is_exhausted:
            return False
        self.filled -= self.limit - self.text()
        memmove(self.text(), self.limit, self.filled)
        while True:
            start = self.filled
            self.read_more()
            for end in range(self.filled, start, -1):
                if ENDS_TOKEN[self.text()[end - 1]]:
                    self.cursor = self.text()
                    self.limit = self.text() + end
                    return True

    cdef str decode(self, const uint8_t* start, const uint8_t* end):
        try:
            if end[0] != 0:  # as it is in UTF-16
                return (<const char*>start)[: end - start].decode()
        except UnicodeDecodeError:
            pass
        raise fault(self.line_number, "the text is not UTF-8; save the file as UTF-8")

    cdef int skip_remark(self) except -1:
        """Move to the end of the line, over a comment or a title."""
        cdef const uint8_t* end
        while True:
            end = self.cursor
            while end < self.limit - 1 and end[0] not in b"\r\n\0":
                end += 1
            self.decode(self.cursor, end)
            self.cursor = end
            if end[0] in b"\r\n":
                return 0
            self.refill()

    cdef bad_token(self, const uint8_t* start, const uint8_t* end, str cause):
        token = self.decode(start, end)
        if len(token) > 40:
            token = token[:37] + "..."
        if self.binary_width:
            cause = f"is neither a cell (0 or 1) nor a packed row of {self.binary_width} cells"
        return fault(self.line_number, f"{token!r} {cause}")

    cdef int take_bits(self, const uint8_t* start, const uint8_t* end) except -1:
        """Take a token of digits as one cell of a map, or as a whole row."""
        cdef Py_ssize_t k, size = end - start
        cdef bint is_row = size == self.binary_width and self.count % size == 0
        if not ((size == 1 or is_row) and has_only(start, end, b"1")):
            raise self.bad_token(start, end, "is not binary")
        self.make_room(size)
        for k in range(size):
            self.values[self.count + k] = start[k] - ZERO
        self.count += size
        return 0

    cdef int take_token(self) except -1:
        """Take the token at the cursor, of any form."""
        cdef const uint8_t* start = self.cursor
        cdef char* parsed = NULL
        cdef double value = 0
        while not ENDS_TOKEN[self.cursor[0]]:
            self.cursor += 1
        cdef const uint8_t* end = self.cursor
        if end[0] != 0 and starts_number(start):
            if self.binary_width and has_only(start, end, b"9"):
                return self.take_bits(start, end)
            value = PyOS_string_to_double(<const char*>start, &parsed, NULL)
        if parsed != <char*>end:
            raise self.bad_token(start, end, "is not a number")
        if not isfinite(value) or (self.binary_width and value not in (0, 1)):
            raise self.bad_token(start, end, "is too large")
        self.values[self.count] = value
        self.count += 1
        return 0

    cdef void take_run(self, Py_ssize_t stop) noexcept:
        """The hot loop: plain decimals that each follow the one-byte separator at the cursor."""
        cdef const uint8_t* cursor = self.cursor
        cdef const uint8_t* last_byte = self.limit - 1
        cdef const uint8_t* end
        cdef uint8_t separator = cursor[0]
        cdef double* value = self.values + self.count
        cdef double* values_end = self.values + min(stop, self.room)
        while value < values_end and cursor[0] == separator and cursor < last_byte:
            end = read_decimal(cursor + 1, value)
            if end == NULL:
                break
            if separator == b"," and is_digit((cursor - 1)[0]) and is_digit(cursor[1]):
                self.line.tight_commas += 1
            cursor = end
            value += 1
        if cursor != self.cursor:
            self.line.inner_gaps |= gap_of(separator)
        self.cursor = cursor
        self.count = value - self.values

    cdef int close_gap(self) except -1:
        """Check and record what lies before the value at the cursor."""
        cdef Line* line = &self.line
        if line.gap & EMPTY_CELL or (line.gap & (COMMA | SEMICOLON) and not line.values):
            raise fault(self.line_number, "a cell is empty")
        if line.values:
            line.inner_gaps |= line.gap
            if line.gap == COMMA and line.ends_in_digit and is_digit(self.cursor[0]):
                line.tight_commas += 1
        line.gap = 0
        return 0

    cdef int take_values(self, Py_ssize_t stop) except -1:
        """Take the token at the cursor, and any run of plain decimals after it."""
        cdef Py_ssize_t before = self.count
        cdef const uint8_t* end = NULL
        self.close_gap()
        self.make_room(1)
        if not self.binary_width:
            end = read_decimal(self.cursor, self.values + self.count)
        if end == NULL:
            self.take_token()
        else:
            self.cursor = end
            self.count += 1
            if end[0] in b" ,;\t":
                self.take_run(stop)
        self.line.ends_in_digit = is_digit((self.cursor - 1)[0])
        self.line.values += self.count - before
        return 0

    cdef void take_separator(self) noexcept:
        cdef Gap gap = gap_of(self.cursor[0])
        if gap != BLANK and self.line.gap & (COMMA | SEMICOLON):
            self.line.gap |= EMPTY_CELL
        self.line.gap |= gap
        self.cursor += 1

    cdef int check_commas(self) except -1:
        cdef const Line* line = &self.line
        cdef bint is_mixed = line.tight_commas and line.inner_gaps & (BLANK | SEMICOLON)
        # "1,5;" may be one value and a separator, but "1,2,3;" is three values.
        cdef bint may_be_one_value = line.tight_commas == 1 and line.gap & SEMICOLON
        if is_mixed or may_be_one_value:
            raise fault(self.line_number, "a comma between digits, on a line with other "
                        "separators, looks like a decimal comma; write a point, as in 1.5")
        return 0

    cdef int end_line(self) except -1:
        self.check_commas()
        if not (self.cursor[0] == b"\n" and self.follows_return):
            self.line_number += 1
        self.follows_return = self.cursor[0] == b"\r"
        self.cursor += 1
        self.line = Line(0, 0, 0, 0, False)
        return 0

    cdef Py_ssize_t read_line(self, Py_ssize_t most) except -1:
        """Read values to the end of a line, or until `most` have come. Return the line's number.

        Blank lines are passed over. No value comes at the end of the input, or at the end of a
        line that an earlier call began.
        """
        cdef Py_ssize_t stop = self.count + most
        cdef bint had_values
        while self.count < stop and (self.cursor < self.limit or self.refill()):
            if self.cursor[0] in b"\r\n":
                had_values = self.line.values > 0
                self.end_line()
                if had_values:
                    return self.line_number - 1
                continue
            self.follows_return = False
            if self.cursor[0] in b" \t\f\v,;":
                self.take_separator()
            elif self.cursor[0] == b"#":
                self.skip_remark()
            elif self.line.values or starts_number(self.cursor):
                self.take_values(stop)
            elif memcmp(self.cursor, b"\xef\xbb\xbf", 3) == 0:  # a byte order mark
                self.cursor += 3
            elif self.allows_titles and not is_nan(self.cursor):  # "nan" begins a faulty header
                self.saw_title = True
                self.skip_remark()
            else:
                self.take_values(stop)
        self.check_commas()
        return self.line_number
