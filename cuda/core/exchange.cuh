// How threads hand the states of any reducer to each other.
#pragma once

#include "cells.cuh"

constexpr int WARP = 32;

// Gives the state of the thread in this warp whose number is this thread's XOR `distance`.
template <class State>
DEVICE State shuffled(State state, int distance) {
    using Word = std::conditional_t<alignof(State) >= sizeof(uint64), uint64, uint32>;
    Word words[sizeof(State) / sizeof(Word)];
    memcpy(words, &state, sizeof words);
#pragma unroll
    for (Word& word : words) word = __shfl_xor_sync(~0u, word, distance);
    memcpy(&state, words, sizeof words);
    return state;
}

// An array in shared memory. Each word of an element has its own plane, so that the elements of
// neighbouring threads lie in different banks.
template <class T, int CAPACITY>
struct SharedStates {
    using Word = std::conditional_t<sizeof(T) % 8 == 0, uint64, uint32>;
    static constexpr int words = sizeof(T) / sizeof(Word);

    Word planes[words][CAPACITY];

    DEVICE T get(int place) const {
        Word own[words];
#pragma unroll
        for (int n = 0; n < words; ++n) own[n] = planes[n][place];
        T element;
        memcpy(&element, own, sizeof own);
        return element;
    }

    DEVICE void set(int place, const T& element) {
        Word own[words];
        memcpy(own, &element, sizeof own);
#pragma unroll
        for (int n = 0; n < words; ++n) planes[n][place] = own[n];
    }
};
