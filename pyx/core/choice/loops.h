/* The one table of loops, in order of preference. docs/loops.md describes each loop.
 *
 * A row has these columns:
 *   - the loop's constant, and the name under which `explain` reports it;
 *   - the kinds of unit that include the loop;
 *   - whether it takes boxes, footprints or both;
 *   - `can`: whether the loop runs a job correctly;
 *   - `pays`: whether it is quicker than the rows below it, for a job that it can run;
 *   - the planner, which cuts the job into tiles and sets the schedule's phases and scratch memory.
 *
 * selection.pyx has the rule that picks a row. The conditions are in the .pxi files beside it,
 * under the prefix pp_, and the planners are with their loops. For each kind of unit, some row that
 * always pays can run any job that the others cannot.
 */
#ifndef PYPOOL_LOOPS_H
#define PYPOOL_LOOPS_H

#include <stdint.h>

/* The kinds of unit, as bits. The units of one kind all include the same loops. */
enum {
    PP_WEIGHTED_UNIT = 1 << 0,      /* loops/weighted/weighted.pyx */
    PP_RUNNING_UNIT = 1 << 1,       /* the units in ops/ whose names end in _running */
    PP_PLANES_UNIT = 1 << 2,        /* those whose names end in _planes */
    PP_REDUCER_UNIT = 1 << 3,       /* any unit that includes loops/forward.pxi */
    PP_MEAN_GRADIENT_UNIT = 1 << 4, /* ops/average_backward.pyx */
    PP_MASK_GRADIENT_UNIT = 1 << 5, /* ops/extremum_backward.pyx */
    PP_ORDER_UNIT = 1 << 6,         /* ops/order.pyx */
    /* The loop is the only one for its operations, so their units call its planner themselves. */
    PP_NO_CHOICE = 0
};

enum { PP_BOXES = 1, PP_FOOTPRINTS = 2, PP_ANY_WINDOWS = PP_BOXES | PP_FOOTPRINTS };

#define PP_EACH_LOOP(X)                                                                            \
    X(WEIGHTED, "weighted", PP_WEIGHTED_UNIT, PP_BOXES, has_weighted_windows, always, take_job)    \
    X(RUNNING_SUMS, "running_sums", PP_RUNNING_UNIT, PP_BOXES,                                     \
      can_keep_running_sums, running_sums_pays, plan_running_sums)                                 \
    X(PERMUTED, "permuted", PP_PLANES_UNIT, PP_BOXES, can_permute, permuted_pays, plan_permuted)   \
    X(ACROSS_PLANES, "across_planes", PP_PLANES_UNIT, PP_BOXES,                                    \
      can_go_across_planes, across_planes_pays, plan_across_planes)                                \
    X(BROADCAST, "broadcast", PP_MEAN_GRADIENT_UNIT, PP_BOXES,                                     \
      can_broadcast, broadcast_pays, plan_broadcast)                                               \
    X(DISJOINT, "disjoint", PP_MEAN_GRADIENT_UNIT | PP_MASK_GRADIENT_UNIT, PP_BOXES,               \
      can_write_disjoint, disjoint_pays, plan_disjoint)                                            \
    X(FOOTPRINT, "footprint", PP_REDUCER_UNIT, PP_FOOTPRINTS, always, always, plan_footprint)      \
    X(ROLLING, "rolling", PP_REDUCER_UNIT | PP_MEAN_GRADIENT_UNIT, PP_BOXES,                       \
      can_roll, rolling_pays, plan_rolling)                                                        \
    X(VAN_HERK, "van_herk", PP_REDUCER_UNIT | PP_MEAN_GRADIENT_UNIT, PP_BOXES,                     \
      always, van_herk_pays, plan_van_herk)                                                        \
    X(SPLIT_WINDOW, "split_window", PP_REDUCER_UNIT, PP_BOXES,                                     \
      can_split_window, split_window_pays, plan_split_window)                                      \
    X(LONG_WINDOW, "long_window", PP_REDUCER_UNIT, PP_BOXES,                                       \
      always, long_window_pays, plan_long_window)                                                  \
    X(SEPARABLE, "separable", PP_REDUCER_UNIT, PP_BOXES,                                           \
      can_separate, separable_pays, plan_direct)                                                   \
    X(DIRECT, "direct", PP_REDUCER_UNIT, PP_BOXES, always, always, plan_direct)                    \
    X(GATHER, "gather", PP_MEAN_GRADIENT_UNIT, PP_BOXES, always, always, plan_gather)              \
    X(MASK_GATHER, "mask_gather", PP_MASK_GRADIENT_UNIT, PP_BOXES,                                 \
      can_gather_by_mask, mask_gather_pays, plan_mask_gather)                                      \
    X(SCATTER, "scatter", PP_MASK_GRADIENT_UNIT, PP_BOXES, always, always, plan_scatter)           \
    X(COLUMNS, "columns", PP_ORDER_UNIT, PP_BOXES, can_merge_columns, columns_pays, plan_columns)  \
    X(CLASS_COUNTS, "class_counts", PP_ORDER_UNIT, PP_ANY_WINDOWS,                                 \
      can_count_classes, class_counts_pays, plan_class_counts)                                     \
    X(NETWORK, "network", PP_ORDER_UNIT, PP_ANY_WINDOWS,                                           \
      can_sort_by_network, is_cheapest, plan_network)                                              \
    X(PAIRS, "pairs", PP_ORDER_UNIT, PP_ANY_WINDOWS, can_compare_pairs, is_cheapest, plan_pairs)   \
    X(PIVOTS, "pivots", PP_ORDER_UNIT, PP_ANY_WINDOWS, can_keep_pivots, is_cheapest, plan_pivots)  \
    X(SORTED_PLANE, "sorted_plane", PP_ORDER_UNIT, PP_ANY_WINDOWS,                                 \
      can_slide, is_cheapest, plan_sorted_plane)                                                   \
    X(HISTOGRAM, "histogram", PP_ORDER_UNIT, PP_BOXES,                                             \
      can_count_bytes, is_cheapest, plan_histogram)                                                \
    X(SELECTION, "selection", PP_ORDER_UNIT, PP_ANY_WINDOWS,                                       \
      wants_quantile, always, plan_gathered)                                                       \
    X(TALLY, "tally", PP_ORDER_UNIT, PP_ANY_WINDOWS, wants_mode, always, plan_gathered)            \
    X(PER_WINDOW, "per_window", PP_NO_CHOICE, PP_BOXES, always, always, plan_visits)               \
    X(BY_INDEX, "by_index", PP_NO_CHOICE, PP_BOXES, always, always, plan_by_index)                 \
    X(RANGES, "ranges", PP_NO_CHOICE, PP_BOXES, always, always, plan_ranges)                       \
    X(SORTED_RANGES, "sorted_ranges", PP_NO_CHOICE, PP_BOXES, always, always, take_job)            \
    X(SPREADING, "spreading", PP_NO_CHOICE, PP_BOXES, always, always, take_job)                    \
    X(REGIONS, "regions", PP_NO_CHOICE, PP_BOXES, always, always, take_job)                        \
    X(CELL_BY_CELL, "cell_by_cell", PP_NO_CHOICE, PP_BOXES, always, always, plan_blocks)

#define X(loop, ...) PP_##loop,
enum { PP_NO_LOOP = -1, PP_EACH_LOOP(X) PP_LOOP_COUNT };
#undef X
_Static_assert(PP_LOOP_COUNT <= 32, "Allowed.disabled_loops needs a bit for each loop");

#define X(loop, name, ...) name,
static const char *const pp_loop_names[] = {PP_EACH_LOOP(X)};
#undef X

/* Calls the planner of schedule->loop, in a unit of this kind, and gives what the planner gives.
 *
 * Each variant compiles its own copy of a planner, so this cannot be an array of pointers. Within a
 * function, `extern` names the unit's own static planner. The kind is a constant, so the compiler
 * drops the calls to the planners that the unit lacks. */
#define pp_plan_loop(kind, job, schedule)   \
    ({                                      \
        enum { pp_kind = kind };            \
        __auto_type pp_job = job;           \
        __auto_type pp_schedule = schedule; \
        const int pp_loop = schedule->loop; \
        int64_t pp_chain = 0;               \
        PP_EACH_LOOP(PP_PLAN_IF_CHOSEN)     \
        pp_chain;                           \
    })
#define PP_PLAN_IF_CHOSEN(loop, name, kinds, windows, can, pays, planner)         \
    if (((kinds) & pp_kind) && pp_loop == PP_##loop) {                            \
        extern int64_t pp_##planner(__typeof__(pp_job), __typeof__(pp_schedule)); \
        pp_chain = pp_##planner(pp_job, pp_schedule);                             \
    }

#endif
