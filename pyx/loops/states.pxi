# What the rules (extremum_rule.pxi, sum_rule.pxi) and the walks over windows share.
#
# A rule says how to summarise cells; a walk says in which order. Every rule defines:
#   Constants, constants_for(job)     what stays the same during a run
#   has_extra(), uses_notes()         whether State.extra, and the notes, are in use
#   empty(), seed()                   the state of no cell, and of one
#   shifted(), combine()              add to the tags; join an earlier and a later state
#   combine_few()                     the same for the few that a loop joins before a long chain
#   quick_empty(), _seed(), _combine() cheaper forms, which quick_fears_nan() may restrict
#   quick_gate()                      what quick_seed takes in place of a mask of valid lanes
#   can_finish_quickly()              whether finish() may be told `quick`
#   regroups_freely()                 whether (a, b), c gives the same bits as a, (b, c)
#   as_padding()                      a state that adds nothing in front of a real one
#   combine_unordered(), hides_order() join two states whose order only their tags tell
#   note_lane(), note_all(), finish() turn a state into results, given its window's notes

from libc.stdint cimport int64_t, uintptr_t

from cells cimport *
from interrupt cimport CELLS_PER_CHECKPOINT, checkpoint, clear, count_work
from job cimport *
from lanes cimport *
from tiles cimport *
from windows cimport *


cdef struct State:
    vec value
    vec extra  # the winner's tag, or the number of cells that are not NaN
    vec error  # what a COMPENSATED sum has lost to rounding


cdef inline State state_of(vec value, vec extra) noexcept nogil:
    return State(value, extra, v_all(-0.0))  # which the compiler knows to add nothing


# What finishing a window needs to know of its place along one or more axes.
cdef struct Note:
    double divisor
    double real  # cells
    int64_t code  # the mask entry of the cell whose tag is 0


cdef inline Note note_along(const Job* job, int axis, Span span) noexcept nogil:
    return Note(divisor_along(job, axis, span), span.count, code_along(job, axis, span))


cdef inline Note joined(Note first, Note second) noexcept nogil:
    return Note(first.divisor * second.divisor, first.real * second.real, first.code + second.code)


cdef inline vec all_valid() noexcept nogil:
    return t_all(-1)


# In scratch, a state takes one vector unless its extra is in use.
cdef inline int64_t state_vectors() noexcept nogil:
    return 3 if COMPENSATED else 2 if has_extra() else 1


cdef inline int64_t state_bytes() noexcept nogil:
    return state_vectors() * VECTOR_BYTES


cdef inline State get_state(const vec* states, int64_t at) noexcept nogil:
    states += at * state_vectors()
    return State(states[0], states[has_extra()], states[state_vectors() - 1])


cdef inline void put_state(vec* states, int64_t at, State state) noexcept nogil:
    states += at * state_vectors()
    states[0] = state.value
    if has_extra():
        states[1] = state.extra
    if COMPENSATED:
        states[2] = state.error


# Where finished states go: straight into the results, or into scratch for pp_deliver.
cdef struct Sink:
    char* values
    char* codes  # NULL without a mask
    bint byte_codes


cdef inline int staged_value_type(const Job* job) noexcept nogil:
    # One variant serves both signs of an integer type.
    return STORED_TYPE if FLOAT_LANES else job.source_type


cdef inline int staged_code_type(const Job* job) noexcept nogil:
    return UINT8 if job.mask_type == UINT8 else TAG_TYPE


cdef inline Sink carve_stage(const Job* job, uintptr_t* scratch, int64_t cells) noexcept nogil:
    cdef Sink stage = Sink(NULL, NULL, job.mask_type == UINT8)
    stage.values = <char*>carve(scratch, cells * size_of(STORED_TYPE))
    if job.mask_type != ABSENT:
        stage.codes = <char*>carve(scratch, cells * size_of(staged_code_type(job)))
    return stage


cdef inline bint converts_results(const Job* job) noexcept nogil:
    """Whether results must go through the stage, whatever the shape."""
    return (
        job.target_type != staged_value_type(job) or job.rule.keep != 0 or job.rule.scale != 1
        or (job.mask_type != ABSENT and job.mask_type != staged_code_type(job))
    )


cdef inline Sink direct_sink(const Job* job, const Buffers* buffers, int64_t first) noexcept nogil:
    cdef Sink sink = Sink(NULL, NULL, job.mask_type == UINT8)
    sink.values = buffers.target + first * size_of(STORED_TYPE)
    if job.mask_type != ABSENT:
        sink.codes = buffers.mask + first * size_of(job.mask_type)
    return sink


cdef inline void emit(const Sink* sink, int64_t at, State finished) noexcept nogil:
    v_store(sink.values + at * size_of(STORED_TYPE), finished.value)
    if MASKING and sink.codes != NULL:
        if sink.byte_codes:
            t_store_narrow(sink.codes + at, finished.extra, 1)
        else:
            v_store_lanes(sink.codes + at * LANE_BYTES, finished.extra)


cdef void deliver_stage(
    const Job* job, const Buffers* buffers, const Tile* tile, const Sink* stage,
    int64_t row_pitch, int64_t pixel_pitch,
) noexcept nogil:
    cdef Staged staged = Staged(stage.values, staged_value_type(job), row_pitch, pixel_pitch)
    pp_deliver(&job.tiling, tile, &staged, buffers.target, job.target_type, &job.rule)
    if stage.codes != NULL:
        staged = Staged(stage.codes, staged_code_type(job), row_pitch, pixel_pitch)
        pp_deliver(&job.tiling, tile, &staged, buffers.mask, job.mask_type, NULL)


cdef inline const char* source_end(const Job* job, const Buffers* buffers) noexcept nogil:
    cdef int64_t pixels = input_pixels(job) if job.rule.kernel < ROUTE else output_pixels(job)
    return buffers.source + job.outer * pixels * job.inner * cell_bytes(job.source_type)
