// A reducer says how the cells of a window combine. Any forward loop takes any reducer. It has
//
//   State                            of any size
//   empty()                          the state of no cell
//   load(job, value, position)       the state of one cell
//   combine(job, state, other)       the state of the cells of both, which come in any order
//   finish(geometry, window, state)    the output
//
// A position is a cell's tap number, or its index in the plane. For a mask, the State needs a
// member `position`, which is -1 if it names no cell.
//
// The loops separable and stripes call `add` in no fixed order. For a mask they need winner(state),
// which gives the position.
//
// For wide loads, long_window also needs load_cells(job, pack, position[, from, to]): the state
// of a pack's cells from one lane up to another, or else of all. Lane 0 has that position.
#pragma once

#include "../core/job.cuh"

// The default of the optional quick form.
template <class Derived>
struct Reducer {
    // Takes the next tap in C order, and ignores one that is not real. A branch here would hold
    // back the next load.
    template <class State, class Cell, class Index>
    DEVICE static State add(const Job& job, State state, Cell value, Index position, bool real) {
        const State cell = real ? Derived::load(job, value, position) : Derived::empty();
        return Derived::combine(job, state, cell);
    }
};
