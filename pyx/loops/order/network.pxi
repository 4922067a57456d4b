# Quantiles of small windows, by a sorting network across the lanes.
#
# It has no branch, so its time does not depend on the data. The network is Batcher's odd-even merge
# sort, built for the window at hand, without the comparisons that no wanted rank depends on. Where
# windows lie a cell apart, each column is sorted once, and so is each run of 2, 4, ... columns:
# neighbours read the same wires a few lanes on.

from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memcpy

from core.job cimport Job, real_taps
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from core.tiles cimport allocate_from
from loops.order.keys cimport Keying, keying_for, keys_of
from loops.order.limits cimport LARGEST_NETWORK, shares_columns
from platform.interrupt cimport count_work
from simd.vector cimport (
    LANES, VECTOR_BYTES, i_all, i_equal, integer_t, v_load_lanes, v_max, v_min, v_select,
    v_store_lanes, vec, vectors_for,
)

# From loops/order/phases.pxi: LONGEST_RUN, Phases, allocate_phases, allocate_places,
#   list_tap_offsets, pack_results, phases_of, split_phases, spread_ranks

cdef enum:
    GREATEST = -1  # a wire that pads a list to a power of two
    UNUSED = -1
    UNROLLING = 4
    SLOT_BYTES = 24 * 1024  # in all, where that leaves runs of some length

# A value in the network, read `shift` lanes further on. Sources count the taps first, and then the
# low and the high output of each comparator.
cdef struct Wire:
    int32_t source, shift

cdef struct Comparator:
    Wire first, second

# A comparator with the addresses of its values. An input that `moves` is a tap, which lies further
# on for each run. Its field then has all bits set.
cdef struct Exchange:
    const integer_t* first
    const integer_t* second
    integer_t* low
    integer_t* high
    int64_t first_moves, second_moves

# The comparators, the program that is compiled from them, and its buffers.
cdef struct Network:
    Phases phases
    int taps, comparisons, exchanges
    int64_t run, halo  # in vectors
    Comparator* comparators
    Exchange* program
    Wire* sorted  # the window's wires by rank; space for two more lists and a merge follows
    int32_t* last_use  # of each source
    integer_t** places  # of each source
    integer_t** free_slots
    integer_t* slots
    integer_t* keys
    integer_t* ranks
    integer_t* results[2]


cdef uintptr_t allocate_network(const Job* job, Network* net, uintptr_t scratch) noexcept nogil:
    """Sets the network's sizes, and places its buffers from `scratch` on.

    Gives the address after them.
    """
    cdef int64_t taps = real_taps(job), most = 24 * taps, slots = 3 * taps + 2
    net.phases, net.taps, net.comparisons, net.exchanges = phases_of(job), taps, 0, 0
    net.halo = 0
    if shares_columns(job):
        net.halo = vectors_for((job.axes[2].kernel - 1) * job.axes[2].dilation * job.inner)
    net.run = min(max(SLOT_BYTES // VECTOR_BYTES // taps, 16, 2 * net.halo), <int64_t>LONGEST_RUN)
    net.run -= (net.run + net.halo) % UNROLLING
    net.comparators = <Comparator*>allocate_from(&scratch, most * sizeof(Comparator))
    net.program = <Exchange*>allocate_from(&scratch, most * sizeof(Exchange))
    net.sorted = <Wire*>allocate_from(&scratch, 7 * taps * sizeof(Wire))
    net.last_use = <int32_t*>allocate_from(&scratch, (taps + 2 * most) * sizeof(int32_t))
    net.places = <integer_t**>allocate_from(&scratch, (taps + 2 * most) * sizeof(void*))
    net.free_slots = <integer_t**>allocate_from(&scratch, slots * sizeof(void*))
    net.slots = <integer_t*>allocate_from(
        &scratch, (slots + 1) * (net.run + net.halo) * VECTOR_BYTES
    )
    net.keys = allocate_phases(&net.phases, &scratch)
    allocate_from(&scratch, (2 * net.halo + UNROLLING) * VECTOR_BYTES)
    net.ranks = allocate_places(&net.phases, &scratch)
    net.results[0] = allocate_places(&net.phases, &scratch)
    net.results[1] = allocate_places(&net.phases, &scratch)
    return scratch


cdef void compare(Network* net, Wire* first, Wire* second) noexcept nogil:
    """Adds a comparator of two wires, and replaces them by its low and its high output."""
    cdef int32_t low = net.taps + 2 * net.comparisons
    if first.source == GREATEST:
        first[0], second[0] = second[0], first[0]
    elif second.source != GREATEST:
        net.comparators[net.comparisons] = Comparator(first[0], second[0])
        net.comparisons += 1
        first[0], second[0] = Wire(low, 0), Wire(low + 1, 0)


cdef void merge(
    Network* net, Wire* merged, const Wire* first, int count, const Wire* second, int more,
    int shift,
) noexcept nogil:
    """Adds the comparators that merge two sorted lists, and writes the resulting wires to `merged`.

    The lists have `count` and `more` wires. The second is read `shift` lanes further on.
    """
    cdef Wire* wires = net.sorted + 3 * net.taps
    cdef int half = 1, distance, start, at
    while half < max(count, more):
        half *= 2
    for at in range(half):
        wires[at] = first[at] if at < count else Wire(GREATEST, 0)
        wires[half + at] = second[at] if at < more else Wire(GREATEST, 0)
        wires[half + at].shift += shift
    distance = half
    while distance:
        start = distance % half
        while start + distance < 2 * half:
            for at in range(start, start + distance):
                compare(net, &wires[at], &wires[at + distance])
            start += 2 * distance
        distance //= 2
    memcpy(merged, wires, (count + more) * sizeof(Wire))


cdef void sort_wires(Network* net, Wire* wires, int count) noexcept nogil:
    """Adds the comparators that sort a list, and replaces its wires by the sorted ones."""
    cdef int half = count // 2
    if half:
        sort_wires(net, wires, half)
        sort_wires(net, wires + half, count - half)
        merge(net, wires, wires, half, wires + half, count - half, 0)


cdef void build_network(const Job* job, Network* net) noexcept nogil:
    """Lists the comparators that sort a window, and leaves its wires in net.sorted.

    Where columns are shared, it merges runs of 1, 2, 4 or more columns, by the binary digits of the
    window's width.
    """
    cdef int columns = job.axes[2].kernel if shares_columns(job) else 1
    cdef int tall = net.taps // columns, width = 1, done = 0, at
    cdef int step = job.axes[2].dilation * job.inner if columns > 1 else 0
    cdef Wire* power = net.sorted + net.taps  # the sorted cells of `width` columns
    for at in range(tall):
        power[at] = Wire(at * columns, 0)
    sort_wires(net, power, tall)
    while True:
        if columns & width:
            merge(net, net.sorted, power, width * tall, net.sorted, done, width * step)
            done += width * tall
        if 2 * width > columns:
            return
        merge(net, power, power, width * tall, power, width * tall, width * step)
        width *= 2


cdef void compile_network(const Job* job, Network* net, int lowest, int highest) noexcept nogil:
    """Writes the program of the comparators that the ranks from `lowest` to `highest` depend on.

    Each output gets a slot of scratch memory, which is free again after the output's last use.
    """
    cdef int32_t* last_use = net.last_use
    cdef integer_t* unused = net.slots
    cdef integer_t* outputs[2]
    cdef int64_t offsets[LARGEST_NETWORK]
    cdef int number, source, side, free = 0
    cdef Comparator pair
    for source in range(net.taps + 2 * net.comparisons):
        last_use[source] = UNUSED
    for number in range(lowest, highest + 1):
        last_use[net.sorted[number].source] = net.comparisons
    for number in range(net.comparisons - 1, -1, -1):
        pair, source = net.comparators[number], net.taps + 2 * number
        if max(last_use[source], last_use[source + 1]) != UNUSED:
            last_use[pair.first.source] = max(last_use[pair.first.source], number)
            last_use[pair.second.source] = max(last_use[pair.second.source], number)
    list_tap_offsets(job, &net.phases, offsets)
    for source in range(net.taps):
        net.places[source] = net.keys + offsets[source]
    for number in range(net.comparisons):
        pair, source = net.comparators[number], net.taps + 2 * number
        if max(last_use[source], last_use[source + 1]) == UNUSED:
            continue
        # A run is read ahead of where it is written, so an output may take an input's slot.
        for side in range(1 if pair.first.source == pair.second.source else 2):
            source = pair.second.source if side else pair.first.source
            if source >= net.taps and last_use[source] == number:
                net.free_slots[free] = net.places[source]
                free += 1
        for side in range(2):
            source, outputs[side] = net.taps + 2 * number + side, NULL
            if last_use[source] != UNUSED and free:
                free -= 1
                outputs[side] = net.free_slots[free]
            elif last_use[source] != UNUSED:
                outputs[side] = unused
                unused += (net.run + net.halo) * LANES
            net.places[source] = outputs[side]
        net.program[net.exchanges] = Exchange(
            net.places[pair.first.source] + pair.first.shift,
            net.places[pair.second.source] + pair.second.shift, outputs[0], outputs[1],
            -1 if pair.first.source < net.taps else 0, -1 if pair.second.source < net.taps else 0,
        )
        net.exchanges += 1


cdef inline void exchange(
    Exchange step, int64_t place, int64_t lanes, bint keeps_low, bint keeps_high
) noexcept nogil:
    """Runs one comparator over `lanes` windows, from the window at `place` on."""
    cdef const integer_t* first = step.first + (place & step.first_moves)
    cdef const integer_t* second = step.second + (place & step.second_moves)
    cdef int64_t at = 0
    cdef int _part
    cdef vec a, b
    while at < lanes:
        for _part in range(UNROLLING):
            a, b = v_load_lanes(first + at), v_load_lanes(second + at)
            if keeps_low:
                v_store_lanes(step.low + at, v_min(a, b))
            if keeps_high:
                v_store_lanes(step.high + at, v_max(a, b))
            at += LANES


cdef void run_program(const Network* net, int64_t place, int64_t lanes) noexcept nogil:
    cdef const Exchange* step = net.program
    cdef int _number
    for _number in range(net.exchanges):
        if step.high == NULL:
            exchange(step[0], place, lanes, True, False)
        elif step.low == NULL:
            exchange(step[0], place, lanes, False, True)
        else:
            exchange(step[0], place, lanes, True, True)
        step += 1


cdef void take_ranks(
    const Job* job, const Network* net, int64_t place, int64_t vectors, bint upper
) noexcept nogil:
    """Copies each window's cell of its rank to net.results[0], or if `upper` that of the next rank
    to net.results[1].
    """
    cdef Keying keying = keying_for(job)
    cdef int later = 1 if upper else 0
    cdef integer_t* results = net.results[later] + place
    cdef const integer_t* keys
    cdef int64_t rank, at
    cdef Wire wire
    cdef vec cells, chosen
    for rank in range(job.ranks.lowest, job.ranks.highest + 1):
        wire = net.sorted[min(rank + later, net.taps - 1)]
        keys = net.places[wire.source] + wire.shift + (place if wire.source < net.taps else 0)
        for at in range(vectors):
            cells = v_load_lanes(keys + at * LANES)
            if rank > job.ranks.lowest:
                chosen = i_equal(v_load_lanes(net.ranks + place + at * LANES), i_all(rank))
                cells = v_select(chosen, cells, v_load_lanes(results + at * LANES))
            if rank == job.ranks.highest:
                cells = keys_of(keying, cells)
            v_store_lanes(results + at * LANES, cells)


cdef void run_network(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Builds the network for the block, and runs it on the block's windows, a run at a time."""
    cdef bint pairs = job.ranks.with_next
    cdef int64_t place = 0, vectors, work = 0
    cdef Network net
    allocate_network(job, &net, <uintptr_t>task.scratch)
    build_network(job, &net)
    cdef int64_t highest = job.ranks.highest + 1 if pairs else job.ranks.highest
    compile_network(job, &net, job.ranks.lowest, min(highest, net.taps - 1))
    split_phases(job, &net.phases, net.keys, <const integer_t*>operands.source, keying_for(job))
    if job.ranks.lowest < job.ranks.highest:
        spread_ranks(job, &net.phases, net.ranks, operands.ranks)
    while place < net.phases.places:
        vectors = min(vectors_for(net.phases.places - place), net.run)
        run_program(&net, place, (vectors + net.halo) * LANES)
        take_ranks(job, &net, place, vectors, False)
        if pairs:
            take_ranks(job, &net, place, vectors, True)
        place += vectors * LANES
        count_work(&work, vectors * net.exchanges)
    pack_results(job, &net.phases, operands.target, net.results[0])
    if pairs:
        pack_results(job, &net.phases, operands.next_cells, net.results[1])


cdef int64_t plan_network "pp_plan_network"(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Network net
    schedule.run = run_network
    schedule.scratch_bytes = allocate_network(job, &net, 0)
    return 0
