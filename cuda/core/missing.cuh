// Missing cells, and what stands in for a result. docs/missing.md has the rules.
#pragma once

#include "cells.cuh"

// A value of some element type: the bits of a double if that is floating, or else the integer.
struct Scalar {
    uint64 bits;

    template <class T>
    DEVICE Value<T> as() const {
        if constexpr (is_floating<T>) {
            double number;
            memcpy(&number, &bits, sizeof number);
            return Value<T>(number);
        } else {
            return Value<T>(bits);
        }
    }
};

struct Missing {
    Scalar nodata;                // in x's type
    Scalar fill, avoided, next;   // in the result's; `next` takes the place of `avoided`
    int64 has_nodata, has_fill, avoids, omit_nan, where_hides, min_count;
    int64 refuses_avoided;  // an integer sum must stay exact, so it cannot take the next value

    // Whether a cell is present, as far as its value can tell. A gradient that needs no x has None
    // for each cell, which is always present.
    template <class T>
    DEVICE bool is_present_value(Value<T> value) const {
        if constexpr (is_present<T>) {
            return !(bool(has_nodata) & (value == nodata.as<T>())) & (!omit_nan | (value == value));
        } else {
            return true;
        }
    }

    // Whether the `where` array, if there is one, leaves the cell at this offset in.
    template <class Where, class Index>
    DEVICE bool is_allowed(const void* where, Index offset) const {
        if constexpr (is_present<Where>) {
            return load_cell<Where>(where, offset) != where_hides;
        } else {
            return true;
        }
    }

    template <class T>
    DEVICE bool is_avoided(Value<T> result) const {
        return avoids && value_of(to_cell<T>(result)) == avoided.as<T>();
    }
};
