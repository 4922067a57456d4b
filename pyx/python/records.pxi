# The records that every call builds. They are extension types because those are quick to make.

cimport cython

cimport core.job as jobs


@cython.final
@cython.freelist(8)
cdef class Deferred:
    cdef readonly object function
    cdef readonly tuple arguments

    def resolve(self):
        return self.function(*self.arguments)

    def __reduce__(self):
        return defer, (self.function, *self.arguments)

    def __class_getitem__(cls, parameters):
        return cls


def defer(function, /, *arguments):
    cdef Deferred deferred = Deferred.__new__(Deferred)
    deferred.function, deferred.arguments = function, arguments
    return deferred


def resolve(value, /):
    return (<Deferred>value).resolve() if type(value) is Deferred else value


# In the order of core/job.pxd.
ROLES = ("source", "target", "mask", "x", "y", "where", "gaps", "weights")
cdef tuple SLOTS = tuple([(name, None) for name in ROLES])


@cython.final
@cython.freelist(8)
@cython.no_gc  # it holds arrays and their descriptions, which never refer back to it
cdef class ByRole:
    cdef readonly object source, target, mask, x, y, where, gaps, weights
    cdef readonly tuple terms, gradients
    cdef readonly tuple ranges  # no arrays, so every method but `replace` passes them on untouched

    def __cinit__(
        self, source=None, target=None, mask=None, x=None, y=None, where=None, gaps=None,
        weights=None, tuple terms not None=(), tuple gradients not None=(),
        tuple ranges not None=(),
    ):
        self.source, self.target, self.mask, self.x, self.y = source, target, mask, x, y
        self.where, self.gaps, self.weights = where, gaps, weights
        self.terms, self.gradients, self.ranges = terms, gradients, ranges

    cdef inline object of_role(self, int role):
        if role == jobs.SOURCE:
            return self.source
        if role == jobs.TARGET:
            return self.target
        if role == jobs.MASK:
            return self.mask
        if role == jobs.X:
            return self.x
        if role == jobs.Y:
            return self.y
        if role == jobs.WHERE:
            return self.where
        return self.gaps if role == jobs.GAPS else self.weights

    cdef list entries(self):
        """All of them, with None for each that is absent."""
        return [*[self.of_role(role) for role in range(jobs.ROLES)], *self.terms, *self.gradients]

    def items(self):
        cdef list pairs = [(SLOTS[role], self.of_role(role)) for role in range(jobs.ROLES)]
        pairs += [(("terms", number), term) for number, term in enumerate(self.terms)]
        pairs += [(("gradients", number), each) for number, each in enumerate(self.gradients)]
        return [pair for pair in pairs if pair[1] is not None]

    def __getitem__(self, slot):
        name, number = slot
        return getattr(self, name) if number is None else getattr(self, name)[number]

    def updated(self, changes):
        cdef list each = [self.of_role(role) for role in range(jobs.ROLES)]
        cdef dict lists = {"terms": list(self.terms), "gradients": list(self.gradients)}
        for (name, number), entry in changes.items():
            if number is None:
                each[ROLES.index(name)] = entry
            else:
                lists[name][number] = entry
        return ByRole(*each, tuple(lists["terms"]), tuple(lists["gradients"]), self.ranges)

    def replace(self, **changes):
        fields = {name: getattr(self, name) for name in (*ROLES, "terms", "gradients", "ranges")}
        return ByRole(**(fields | changes))

    def map(self, function):
        cdef list each = [None if entry is None else function(entry) for entry in self.entries()]
        cdef Py_ssize_t stop = jobs.ROLES + len(self.terms)
        return ByRole(
            *each[:jobs.ROLES], tuple(each[jobs.ROLES:stop]), tuple(each[stop:]), self.ranges
        )

    def with_ranges(self, tuple ranges not None):
        return ByRole(
            self.source, self.target, self.mask, self.x, self.y, self.where, self.gaps,
            self.weights, self.terms, self.gradients, ranges,
        )

    def __reduce__(self):
        return ByRole, (*self.entries()[:jobs.ROLES], self.terms, self.gradients, self.ranges)

    def __repr__(self):
        return f"ByRole({dict(self.items())})"

    def __class_getitem__(cls, parameters):
        return cls
