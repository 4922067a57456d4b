# Labels that say which cells belong together: their runs, and the order that makes runs of them.

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint64_t

from numpy import empty, zeros

from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.machine cimport pp_thread_limit

# From python/bounds.pxi: MOST_PARTS, count_parts

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t word)

ctypedef fused Label:
    int32_t
    int64_t


cdef int64_t mark_runs(
    const Label* labels, int64_t count, uint64_t* words, int64_t begin, int64_t end
) noexcept nogil:
    """Sets a bit of these words for each label that starts a run, and gives how many do."""
    cdef int64_t number, at, runs = 0
    cdef uint64_t word
    for number in range(begin, end):
        word = 0
        for at in range(<int64_t>sizeof(Label)):
            prefetch(<const char*>(labels + 64 * number) + PREFETCH_BYTES + 64 * at)
        for at in range(min(64 * number + 64, count) - 1, max(64 * number, 1) - 1, -1):
            word = 2 * word + (labels[at] != labels[at - 1])
        words[number] = word = word if number else 2 * word + 1
        while word:
            word, runs = word & (word - 1), runs + 1
    return runs


cdef void list_marks(
    const uint64_t* words, int64_t begin, int64_t end, int64_t* offsets
) noexcept nogil:
    cdef int64_t number
    cdef uint64_t word
    for number in range(begin, end):
        word = words[number]
        while word:
            offsets[0] = 64 * number + lowest_bit(word)
            word, offsets = word & (word - 1), offsets + 1


cdef list_runs_as(const Label* labels, int64_t count):
    cdef int64_t size = (count + 63) // 64
    cdef uint64_t[::1] words = empty(size, "u8")
    cdef int64_t firsts[MOST_PARTS + 1]
    cdef int part, parts = count_parts(count), threads = min(pp_thread_limit(), parts)
    for part in prange(parts, nogil=True, num_threads=threads):
        firsts[part + 1] = mark_runs(
            labels, count, &words[0], size * part // parts, size * (part + 1) // parts
        )
    firsts[0] = 0
    for part in range(parts):
        firsts[part + 1] += firsts[part]
    result = empty(firsts[parts] + 1, "i8")
    cdef int64_t[::1] offsets = result
    for part in prange(parts, nogil=True, num_threads=threads):
        list_marks(
            &words[0], size * part // parts, size * (part + 1) // parts, &offsets[firsts[part]]
        )
    offsets[firsts[parts]] = count
    return result


def list_runs(labels):
    """It reads the labels once, and keeps a bit for each."""
    cdef const int32_t[::1] narrow
    cdef const int64_t[::1] wide
    if not len(labels):
        raise ValueError("there are no labels")
    if labels.itemsize == 4:
        narrow = labels
        return list_runs_as[int32_t](&narrow[0], len(labels))
    wide = labels
    return list_runs_as[int64_t](&wide[0], len(labels))


def sort_by_counting(const int64_t[::1] labels, int64_t count):
    places, offsets = empty(len(labels), "i8"), zeros(count + 2, "i8")
    cdef int64_t[::1] place = places, following = offsets[1:]
    cdef int64_t at, label
    for at in range(len(labels)):
        if not 0 <= labels[at] < count:
            raise ValueError(f"label {at} is {labels[at]}, but there are {count} labels")
        following[labels[at] + 1] += 1
    for label in range(count):
        following[label + 1] += following[label]
    for at in range(len(labels)):
        label = labels[at]
        place[at], following[label] = following[label], following[label] + 1
    return places, offsets[:count + 1]
