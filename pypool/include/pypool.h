/* pypool's C interface: pooling on the CPU, forward and backward, without Python.
 *
 *     cc program.c $(pypool-config --cflags --libs)
 *
 * Fill a pypool_params, make a plan of it once, and run the plan on your own buffers from any
 * number of threads. A function that returns int returns a status, unless it says otherwise.
 * This interface only grows: names, numbers and the places of fields never change.
 */
#ifndef PYPOOL_H
#define PYPOOL_H

#include <stddef.h>
#include <stdint.h>

#define PYPOOL_VERSION_MAJOR 0
#define PYPOOL_VERSION_MINOR 3
#define PYPOOL_VERSION_PATCH 0
#define PYPOOL_VERSION \
    (PYPOOL_VERSION_MAJOR * 10000 + PYPOOL_VERSION_MINOR * 100 + PYPOOL_VERSION_PATCH)

#if defined(__GNUC__) && __GNUC__ >= 4
#define PYPOOL_API __attribute__((visibility("default")))
#else
#define PYPOOL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum pypool_status {
    PYPOOL_OK = 0,
    PYPOOL_NULL_POINTER = 1,
    PYPOOL_BAD_PARAMETER = 2,
    PYPOOL_BAD_TYPE = 3,
    PYPOOL_TOO_LARGE = 4,
    PYPOOL_BAD_BUFFER = 5, /* misaligned, or written while it overlaps another */
    PYPOOL_BAD_MASK = 6,
    PYPOOL_BAD_INPUT = 7,  /* a refused cell, weight, bound or box, or a result that does not fit */
    PYPOOL_WRONG_PLAN = 8, /* the plan is not one for this call */
    PYPOOL_NO_MEMORY = 9
};

enum pypool_operation {
    PYPOOL_MAX = 1,
    PYPOOL_MIN = 2,
    PYPOOL_AVERAGE = 3,
    PYPOOL_LP = 4,
    PYPOOL_STOCHASTIC = 5,           /* in training: draws a cell */
    PYPOOL_STOCHASTIC_INFERENCE = 6, /* the expected value, which has no gradient */
    PYPOOL_MAX_ALL_TIES = 7,         /* Paddle's: each cell that equals y gets the whole gradient */
    PYPOOL_ELTWISE_SUM = 8,
    PYPOOL_ELTWISE_PROD = 9,
    PYPOOL_ELTWISE_MAX = 10,
    PYPOOL_SUM = 11, /* by default in int64 or uint64 for integers, as numpy.sum */
    /* The rest have no gradient. */
    PYPOOL_COUNT = 12, /* of the cells that are present; by default in int64 */
    PYPOOL_VARIANCE = 13,
    PYPOOL_DEVIATION = 14, /* the root of the variance */
    PYPOOL_QUANTILE = 15,  /* by default the median */
    PYPOOL_MODE = 16
};

enum pypool_dtype {
    PYPOOL_DEFAULT_DTYPE = 0,
    PYPOOL_BOOL = 1, /* one byte */
    PYPOOL_INT8 = 2,
    PYPOOL_UINT8 = 3,
    PYPOOL_INT16 = 4,
    PYPOOL_UINT16 = 5,
    PYPOOL_INT32 = 6,
    PYPOOL_UINT32 = 7,
    PYPOOL_INT64 = 8,
    PYPOOL_UINT64 = 9,
    PYPOOL_FLOAT16 = 10,
    PYPOOL_BFLOAT16 = 11,
    PYPOOL_FLOAT32 = 12,
    PYPOOL_FLOAT64 = 13
};

enum pypool_size_rule {
    PYPOOL_FLOOR = 0,
    PYPOOL_CEIL = 1,       /* rounds up, then drops a last window that starts past the data */
    PYPOOL_SAME = 2,       /* pads for ceil(length / stride) outputs; the odd cell goes last */
    PYPOOL_SAME_LOWER = 3, /* the odd cell goes first */
    PYPOOL_ADAPTIVE = 4,   /* output_size windows per axis */
    PYPOOL_GLOBAL = 5,     /* one window per axis */
    PYPOOL_CAFFE = 6,      /* Caffe's CEIL; its FLOOR is PYPOOL_FLOOR. Windows may be empty */
    PYPOOL_PADDLE = 7,     /* legacy Paddle's. Windows may be empty */
    PYPOOL_CAUSAL = 8      /* pads before, so that each window ends at its own cell */
};

/* As in numpy.pad. */
enum pypool_pad_mode {
    PYPOOL_PAD_ABSENT = 0, /* padding is not present */
    PYPOOL_PAD_CONSTANT = 1,
    PYPOOL_PAD_EDGE = 2,
    PYPOOL_PAD_REFLECT = 3,
    PYPOOL_PAD_SYMMETRIC = 4,
    PYPOOL_PAD_WRAP = 5
};

/* As in numpy.quantile. The last three pick a cell, and by default keep x's type. */
enum pypool_method {
    PYPOOL_LINEAR = 0,
    PYPOOL_MIDPOINT = 1,
    PYPOOL_LOWER = 2,
    PYPOOL_HIGHER = 3,
    PYPOOL_NEAREST = 4
};

enum pypool_ties {
    PYPOOL_SMALLEST = 0,
    PYPOOL_FIRST = 1 /* the first value, in C order, to reach the top count */
};

enum pypool_mask {
    PYPOOL_NO_MASK = 0,
    PYPOOL_COMPACT_MASK = 1, /* private bytes for the backward pass, mostly one per output */
    PYPOOL_EXPOSED_MASK = 2  /* the winner's C-order index within the pooled axes, or -1 */
};

enum pypool_nan_policy {
    PYPOOL_NAN_PROPAGATE = 0,
    PYPOOL_NAN_OMIT = 1,  /* NaN cells are missing */
    PYPOOL_NAN_LEGACY = 2 /* Caffe's and Paddle's max: it gives the lowest finite value instead */
};

/* x is dense, in C order, with the shape (outer, input_shape[0 .. rank - 1], inner). (N, C, H, W)
 * has outer = N * C and inner = 1, and (N, H, W, C) has outer = N and inner = C. y and the mask
 * have the output shape in place of input_shape. The arrays of an elementwise operation have
 * outer * inner elements and no windows.
 *
 * The values in brackets are those that pypool_params_init sets. A field that does not apply to the
 * operation or the size rule must keep its value.
 */
typedef struct pypool_params {
    int32_t struct_size;       /* [sizeof(pypool_params)] */
    int32_t operation;         /* [PYPOOL_MAX] */
    int32_t dtype;             /* [PYPOOL_FLOAT32] of x */
    int32_t output_dtype;      /* [x's, or float64 if computed from integers] */
    int32_t mask;              /* [PYPOOL_NO_MASK] max, min, stochastic, elementwise max */
    int32_t mask_dtype;        /* [int32, or int64 if needed] an exposed mask may choose */
    int32_t size_rule;         /* [PYPOOL_FLOOR] */
    int32_t nan_policy;        /* [PYPOOL_NAN_PROPAGATE] */
    int32_t count_include_pad; /* [0] 1 makes an average count the declared padding */
    int32_t rank;              /* [2] the number of pooled axes: 1 to 3 */
    int64_t outer;             /* [1] */
    int64_t inner;             /* [1] */
    int64_t input_shape[3];    /* [0] */
    int64_t kernel[3];         /* [0] */
    int64_t stride[3];         /* [0, which stands for the kernel] */
    int64_t dilation[3];       /* [1] */
    int64_t pad_before[3];     /* [0] */
    int64_t pad_after[3];      /* [0] */
    int64_t output_size[3];    /* [0] PYPOOL_ADAPTIVE */
    int64_t inputs;            /* [2] the number of arrays of an elementwise operation */
    double divisor;            /* [0, which counts cells] average */
    double p;                  /* [2] Lp */
    double dx_keep;            /* [0] pypool_backward writes dx_keep * dx + dx_scale * gradient */
    double dx_scale;           /* [1] */
    /* Edges and missing cells apply to max, min, average and the operations from sum on, under any
     * size rule but Caffe's and Paddle's. A cell is missing if it is NaN under PYPOOL_NAN_OMIT,
     * equals *nodata, or is 0 in `where`. A window with fewer than min_count others gives *fill,
     * and mask -1. So does an integer average, variance or quantile that would be NaN, and without
     * a fill that is PYPOOL_BAD_INPUT. The default fill of a variance is NaN, even with nodata. */
    int32_t pad_mode[3];       /* [PYPOOL_PAD_ABSENT] */
    int32_t takes_where;       /* [0] 1 makes a plan for the pypool_..._where calls */
    int32_t method;            /* [PYPOOL_LINEAR] quantile */
    int32_t ties;              /* [PYPOOL_SMALLEST] mode */
    int64_t min_count;         /* [1] */
    int64_t ddof;              /* [0] variance, deviation */
    double q;                  /* [0.5] quantile */
    const void *nodata;        /* [NULL] one cell of x's type */
    const void *fill;          /* [NULL, which stands for nodata, or else NaN] one of y's type */
    const void *pad_value;     /* [NULL, which stands for 0] one of x's type */
    /* A footprint applies where edges do, under a size rule with a kernel. It has a byte for each
     * tap of the kernel, in C order, and only the taps that are not 0 count. Weights apply to the
     * average and the sum, whose default type is then floating. With a footprint or with weights of
     * the taps, a stride of 0 stands for 1. */
    const void *footprint;           /* [NULL] */
    const double *kernel_weights[3]; /* [NULL] for an axis, a weight for each of its taps */
    int64_t weights_dtype;           /* [0] a type makes a plan for the pypool_..._weighted calls */
    /* Ranges apply where edges do, under a size rule with a kernel. An axis that has them keeps the
     * defaults of its kernel, stride, dilation, padding and pad_mode. */
    int64_t ranges[3]; /* [0] for an axis, how many ranges the pypool_..._ranges calls give it */
} pypool_params;

/* The windows of one axis. Output i pools the cells from starts[i] up to, but not including,
 * stops[i]. They may overlap, be empty and come in any order. */
typedef struct pypool_ranges {
    const int64_t *starts;
    const int64_t *stops;
} pypool_ranges;

/* RoI pooling and RoIAlign. x is dense, with the shape (images, channels, height, width), and y and
 * the mask have (boxes, channels, output_height, output_width). With channels_last, the channels of
 * all three come last instead. The values in brackets are those that pypool_roi_params_init sets. */
typedef struct pypool_roi_params {
    int32_t struct_size;    /* [sizeof(pypool_roi_params)] */
    int32_t operation;      /* [PYPOOL_MAX] for RoI pooling, or PYPOOL_AVERAGE for RoIAlign */
    int32_t dtype;          /* [PYPOOL_FLOAT32] of x and y; it must be floating */
    int32_t channels_last;  /* [0] */
    int32_t nan_policy;     /* [PYPOOL_NAN_PROPAGATE] RoI pooling also takes PYPOOL_NAN_LEGACY */
    int32_t aligned;        /* [1] RoIAlign: cells have their centres at halves */
    int64_t sampling_ratio; /* [0, which takes about one for each cell] RoIAlign's samples per bin */
    int64_t images, channels, height, width; /* [0] */
    int64_t output_height, output_width;     /* [0] */
    double spatial_scale;                    /* [1] multiplies the boxes' coordinates */
} pypool_roi_params;

typedef struct pypool_plan pypool_plan;

/* Call it as pypool_params_init(&params, sizeof params). */
PYPOOL_API int pypool_params_init(pypool_params *params, size_t struct_size);

/* The plan keeps no pointer to `params`, and none of those in it. On failure *plan is NULL. */
PYPOOL_API int pypool_plan_create(const pypool_params *params, pypool_plan **plan);
/* No call may be running on the plan. NULL is allowed. */
PYPOOL_API void pypool_plan_destroy(pypool_plan *plan);

/* Writes the number of outputs along each of the `rank` pooled axes. */
PYPOOL_API int pypool_output_shape(const pypool_plan *plan, int64_t *shape);
PYPOOL_API int pypool_output_bytes(const pypool_plan *plan, size_t *bytes);
PYPOOL_API int pypool_output_dtype(const pypool_plan *plan, int32_t *dtype);
/* Both give 0 for a plan without a mask. */
PYPOOL_API int pypool_mask_bytes(const pypool_plan *plan, size_t *bytes);
PYPOOL_API int pypool_mask_dtype(const pypool_plan *plan, int32_t *dtype);

/* Every buffer is aligned to its element, and one that is written overlaps no other. */

/* `mask` is NULL exactly if the plan has none. */
PYPOOL_API int pypool_forward(const pypool_plan *plan, const void *x, void *y, void *mask);
/* The forward pass of PYPOOL_STOCHASTIC. The key fixes the draws: pass a fresh random one. */
PYPOOL_API int pypool_stochastic_forward(const pypool_plan *plan, const void *x, void *y,
                                         void *mask, uint64_t key);
/* dy and dx have the output's type, which must be floating. Max, min and stochastic pooling read
 * the mask. Lp, and an average or sum that omits NaN or has nodata, read x. PYPOOL_MAX_ALL_TIES
 * reads x and y. What is not read may be NULL. */
PYPOOL_API int pypool_backward(const pypool_plan *plan, const void *dy, const void *mask,
                               const void *x, const void *y, void *dx);

/* The same for a plan that takes_where, which has a byte for each cell of x. Going backward, only
 * an average or a sum reads it. */
PYPOOL_API int pypool_forward_where(const pypool_plan *plan, const void *x, const void *where,
                                    void *y, void *mask);
PYPOOL_API int pypool_backward_where(const pypool_plan *plan, const void *dy, const void *mask,
                                     const void *x, const void *where, void *dx);

/* The same for a plan with a weights_dtype. `weights` has one for each cell of x, which must be
 * finite and not negative. `where` is NULL unless the plan takes_where. */
PYPOOL_API int pypool_forward_weighted(const pypool_plan *plan, const void *x, const void *where,
                                       const void *weights, void *y);
PYPOOL_API int pypool_backward_weighted(const pypool_plan *plan, const void *dy, const void *x,
                                        const void *where, const void *weights, void *dx);

/* The same for a plan with ranges. `ranges` has an entry for each of the `rank` axes, of which only
 * those with ranges are read. Each call may bring other bounds, and checks them first. `where` and
 * `weights` are NULL unless the plan takes them. */
PYPOOL_API int pypool_forward_ranges(const pypool_plan *plan, const pypool_ranges *ranges,
                                     const void *x, const void *where, const void *weights,
                                     void *y, void *mask);
PYPOOL_API int pypool_backward_ranges(const pypool_plan *plan, const pypool_ranges *ranges,
                                      const void *dy, const void *mask, const void *x,
                                      const void *where, const void *weights, void *dx);

/* Puts each value of y where the plan's exposed mask points, and zeros elsewhere. The last writer
 * of a cell wins, and only it gets gradient. x and dx have the input's shape. */
PYPOOL_API int pypool_unpool(const pypool_plan *plan, const void *y, const void *mask, void *x);
PYPOOL_API int pypool_unpool_backward(const pypool_plan *plan, const void *dx, const void *mask,
                                      void *dy);

/* xs, dxs and a sum's coeffs have `inputs` entries. NULL coeffs are all 1. y may be one of xs. */
PYPOOL_API int pypool_eltwise_forward(const pypool_plan *plan, const void *const *xs,
                                      const double *coeffs, void *y, void *mask);
/* The product reads xs, and the maximum reads the mask. A NULL entry of dxs is skipped, and one
 * entry may be dy. */
PYPOOL_API int pypool_eltwise_backward(const pypool_plan *plan, const void *dy, const void *mask,
                                       const void *const *xs, const double *coeffs,
                                       void *const *dxs);

/* Call it as pypool_roi_params_init(&params, sizeof params). */
PYPOOL_API int pypool_roi_params_init(pypool_roi_params *params, size_t struct_size);
/* These need no plan. `boxes` has `count` rows of (image, x1, y1, x2, y2), which are checked first.
 * The mask holds row * width + column, or -1. RoIAlign has none, and RoI pooling needs one only for
 * its gradient. */
PYPOOL_API int pypool_roi_forward(const pypool_roi_params *params, const double *boxes,
                                  int64_t count, const void *x, void *y, int32_t *mask);
PYPOOL_API int pypool_roi_backward(const pypool_roi_params *params, const double *boxes,
                                   int64_t count, const void *dy, const int32_t *mask, void *dx);

/* A fixed text for any number. */
PYPOOL_API const char *pypool_status_message(int status);
/* The argument and the numbers behind this thread's latest failure, until its next one. */
PYPOOL_API const char *pypool_last_error(void);

/* Gives the library's PYPOOL_VERSION. */
PYPOOL_API int pypool_version(void);
/* "baseline", "avx2", "avx512" or "neon". */
PYPOOL_API const char *pypool_instruction_set(void);
/* For the whole process: 1 to 1024, or 0 for as many as OpenMP and the CPU quota allow. */
PYPOOL_API int pypool_set_num_threads(int count);
/* Gives the number of threads that a large call would use now. */
PYPOOL_API int pypool_get_num_threads(void);

#ifdef __cplusplus
}
#endif

#endif
