"""Plain decimals, from text to correctly rounded doubles.

A short one fits a 64-bit word, and is converted with no branch. A run of them is first cut at its
separators, so that no number waits for the end of the last, and the conversions fill vectors.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastgrid._runtime.simd cimport lowest_bit


cdef enum:
    MINUS = 45
    POINT = 46
    ZERO = 48
    SLACK = 64  # bytes that may be read after the text
    RUN = 128  # words that are converted at once
    # So many digits make an exact integer, and one division by a power of ten then rounds right.
    EXACT_DIGITS = 15

cdef extern from *:
    const uint64_t ONES "0x0101010101010101ULL"
    const uint64_t TOPS "0x8080808080808080ULL"

cdef double[EXACT_DIGITS + 1] POWERS_OF_TEN = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15
]

cdef uint8_t[256] ENDS_TOKEN
ENDS_TOKEN[:] = [byte in b" \t\r\n\f\v,;#\0" for byte in range(256)]


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - ZERO) < 10


cdef inline uint64_t word_at(const uint8_t* text) noexcept nogil:
    """The first byte is the lowest."""
    cdef uint64_t word = 0
    memcpy(&word, text, sizeof(word))
    return word


cdef inline double value_of(uint64_t word, uint64_t size) noexcept nogil:
    """Of a word's first `size` bytes: digits, with at most a minus and a point. Else NaN."""
    cdef uint64_t minus = word & 255 == MINUS
    # Each digit becomes its value and a minus 0, and they move to the top, behind zeros.
    word = (word ^ ONES * ZERO ^ (-minus & (MINUS ^ ZERO))) << (-8 * size & 63)
    cdef uint64_t others = ((word + ONES * (128 - 10)) | word) & TOPS, point = others >> 7
    cdef uint64_t points = others != 0, before = point - points, byte = (point << 8) - point
    cdef uint64_t several = others & (others - 1), no_point = (word ^ ONES * (POINT ^ ZERO)) & byte
    cdef uint64_t no_digit = (size - minus - points - 1) >> 63, too_long = (8 - size) >> 63
    word = (word & ~(before | byte)) | (word & before) << 8
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
    cdef double scale = ((1e1 if point & 0x0001000100010001ULL else 1.0)
                         * (1e2 if point & 0x0000010100000101ULL else 1.0)
                         * (1e4 if point & 0x0000000001010101ULL else 1.0))
    cdef int32_t digits = (<int32_t>word * 10000 + <int32_t>(word >> 32)) * (1 - 2 * <int32_t>minus)
    return digits / (NAN if several | no_point | no_digit | too_long else scale)


cdef inline const uint8_t* read_decimal(const uint8_t* text, double* value) noexcept nogil:
    """Read a short plain decimal, and return its end; or NULL for any other token."""
    cdef uint64_t word = word_at(text)
    cdef int size = lowest_bit((word - ONES * MINUS) & TOPS | 1ULL << 63) >> 3  # to a lower byte
    value[0] = value_of(word, size)
    if value[0] == value[0] and ENDS_TOKEN[text[size]]:
        return text + size
    cdef bint negative = text[0] == b"-"
    cdef const uint8_t* start = text + negative
    cdef const uint8_t* point
    cdef uint64_t digits = 0
    cdef Py_ssize_t count, decimals = 0
    text = start
    while is_digit(text[0]):
        digits, text = 10 * digits + text[0] - ZERO, text + 1
    count = text - start
    if text[0] == b".":
        text = point = text + 1
        while is_digit(text[0]):
            digits, text = 10 * digits + text[0] - ZERO, text + 1
        decimals = text - point
    if not (0 < count + decimals <= EXACT_DIGITS and ENDS_TOKEN[text[0]]):
        return NULL
    value[0] = (1 - 2 * negative) * <int64_t>digits / POWERS_OF_TEN[decimals]
    return text


cdef Py_ssize_t read_words(const uint8_t** cursor, const uint8_t* limit, uint8_t separator,
                           Py_ssize_t per_line, double* values, Py_ssize_t most) noexcept nogil:
    """Read short decimals while each is followed by the separator, or by a newline if it ends a
    line. The cursor is on the byte before the first, and moves to the one after the last."""
    cdef const uint8_t* start
    cdef int32_t[RUN + 65] ends
    cdef uint64_t[RUN] words
    cdef uint64_t marks
    cdef Py_ssize_t k, count, block, done = 0, left = per_line
    while done < most:
        start, count, ends[0] = cursor[0] + 1, 0, -1
        for block from 0 <= block < min(limit - start, 8 * RUN) by 64:
            marks = separators(start + block)
            if limit - start - block < 64:
                marks &= (1ULL << limit - start - block) - 1
            while marks:
                count += 1
                ends[count], marks = block + lowest_bit(marks), marks & (marks - 1)
            if count >= min(most - done, RUN):
                break
        count = min(count, most - done, RUN)
        for k in range(count):
            words[k] = word_at(start + ends[k] + 1)
        for k in range(count):
            values[done + k] = value_of(words[k], ends[k + 1] - ends[k] - 1)
        for k in range(count):
            left -= 1
            if values[done + k] != values[done + k] or start[ends[k + 1]] != (separator if left
                                                                              else 10):
                count = k
                break
            left = left or per_line
        cursor[0], done = start + ends[count], done + count
        if count < RUN:
            break
    return done


cdef inline uint64_t separators(const uint8_t* text) noexcept nogil:
    """A bit for each of 64 bytes that is under "-"."""
    cdef uint8_t[64] flags
    cdef uint64_t marks = 0
    cdef int k
    for k in range(64):
        flags[k] = text[k] < MINUS
    for k in range(8):
        marks |= (word_at(flags + 8 * k) * 0x0102040810204080ULL >> 56) << 8 * k
    return marks
