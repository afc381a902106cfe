# cython: language_level=3
"""Compiled by test_native_names.py. Each kind of function leads on to the next."""

cdef extern from "unistd.h":
    int pause()


cdef int sleep_in_cdef(int turns) except -1:
    cdef int woken = 0
    while woken < turns:
        woken += pause() + 2  # line: sleep_in_cdef
    return woken


cdef class Table:
    cdef int size

    def __cinit__(self, size):
        self.size = size
        self.size += sleep_in_cdef(size)  # line: Table.__cinit__


def rows(count):
    yield 0
    yield Table(count)  # line: rows


def read_csv(count):
    print("ready", flush=True)
    found = []
    for row in rows(count):  # line: read_csv
        found.append(row)
    return found
