"""A fixed list of geometries, since each costs compiles. Together they take every path."""

from strategies import Case

CHANNELS_LAST = (0, 2, 3, 1)


def _sliding(kernel, stride=None, padding=0, **more):
    return {"kernel": kernel, "stride": stride, "padding": padding, **more}


# Windows that are compiled in.
SMALL = {
    "k2-wide-rows": Case((3, 8, 12, 16), _sliding(2)),
    "k2-rows-of-14": Case((2, 3, 7, 14), _sliding(2)),
    "k3s2-padded-wide-rows": Case((2, 3, 9, 16), _sliding(3, 2, 1)),
    "k3s2-odd-rows": Case((2, 9, 11, 11), _sliding(3, 2)),
    "k3s1-wide-rows": Case((2, 2, 7, 12), _sliding(3, 1, 1)),
    "k3s2-channels-last": Case((2, 16, 9, 10), _sliding(3, 2, 1, ceil_mode=True), CHANNELS_LAST),
    "rgb": Case((21, 22, 3), _sliding(2, axes=(0, 1), ceil_mode=True)),
    "dilated-uneven": Case(
        (3, 13, 24), _sliding((2, 3), (3, 1), ((1, 0), (3, 3)), dilation=(2, 3))
    ),
    "gaps-between-windows": Case((4, 150), _sliding((2,), 40, 1)),
    "dilation-above-constants": Case((2, 2400), _sliding((2,), 3, 5, dilation=1100)),
    "volume": Case((2, 5, 6, 8), _sliding((2, 3, 2), (2, 1, 2), (1, 1, 0))),
    "one-whole-axis": Case((2, 9, 5), _sliding((2, 5))),
    "adaptive": Case((2, 3, 11, 5), {"output_size": (4, 7)}),
}

# Windows that are too large to be compiled in.
LARGE = {
    "global-7x7": Case((5, 9, 7, 7), {}),
    "global-channels-last": Case((2, 12, 9, 11), {}, CHANNELS_LAST),
    "global-8x8": Case((3, 2, 8, 8), {}),
    "global-in-parts": Case((1, 2, 45, 50), {}),
    "k13s1": Case((1, 2, 15, 19), _sliding(13, 1, 6)),
    "blocks": Case((2, 1, 45, 70), _sliding(20, padding=3, ceil_mode=True)),
    "wide": Case((1, 2, 40, 45), _sliding((19, 21), 1, "same")),
    "wide-channels-last": Case((1, 3, 30, 41), _sliding((3, 35), (2, 2), (1, 30)), CHANNELS_LAST),
    "wide-dilated": Case((2, 700), _sliding((150,), 4, ((290, 400),), dilation=6, ceil_mode=True)),
    "wide-volume": Case((20, 6, 21), _sliding((18, 1, 17), 1, (9, 0, 8))),
    "wide-strided-dilated": Case((1, 70, 75), _sliding((19, 21), 3, 20, dilation=3)),
    "long-series": Case((3, 1500), _sliding((700,), 1, ((650, 3),))),
    "tall": Case((2, 110, 4), _sliding((70, 1), 1, (20, 0))),
    "adaptive-large": Case((2, 50, 61), {"output_size": (3, 2)}),
}

ALL = SMALL | LARGE

_UNEVEN = _sliding((2, 5), (1, 3), ((1, 0), (3, 1)), ceil_mode=True)

# For the loops that take only float32 and the half types, by the loop of the max gradient.
NETWORK_LAYERS = {
    "strips": {
        "k3s1-aligned-rows": Case((2, 3, 9, 24), _sliding(3, 1, 1)),
        "k3s2-aligned-rows": Case((2, 2, 11, 16), _sliding(3, 2, 1)),
        "k5s1-aligned-rows": Case((1, 3, 6, 8), _sliding(5, 1, 2)),
        "k3s2-long-rows": Case((1, 1, 4, 9002), _sliding(3, 2, 1)),
        "k3s1-16-channels": Case((2, 16, 7, 5), _sliding(3, 1, 1), CHANNELS_LAST),
        "k5s1-8-channels": Case((1, 8, 6, 7), _sliding(5, 1, 2), CHANNELS_LAST),
        "k2-6-channels": Case((2, 6, 7, 9), _sliding(2, ceil_mode=True), CHANNELS_LAST),
        "uneven-3-channels": Case((2, 3, 9, 13), _UNEVEN, CHANNELS_LAST),
    },
    "buffered_strips": {
        "k3s1-7x7": Case((3, 25, 7, 7), _sliding(3, 1, 1)),
        "k3s1-even-rows": Case((2, 3, 17, 14), _sliding(3, 1, 1)),
        "k3s2-even-rows": Case((2, 3, 10, 20), _sliding(3, 2, ((0, 1), (0, 0)))),
        "k2-odd-rows": Case((2, 3, 9, 11), _sliding(2)),
        "k3s2-tall": Case((1, 3, 102, 131), _sliding(3, 2, 1)),
        "uneven": Case((2, 3, 9, 13), _UNEVEN),
    },
    "scatter": {
        "k13s1-5-channels": Case((9, 5, 21, 17), _sliding(13, 1, 6), CHANNELS_LAST),
    },
    "buffered_scatter": {
        "k13s1-19x19": Case((1, 3, 19, 19), _sliding(13, 1, 6)),
        "k16-two-byte-mask": Case((1, 2, 31, 34), _sliding(16, (1, 2), ((3, 0), (9, 15)))),
        "k7s1-tall": Case((1, 2, 103, 85), _sliding(7, 1)),
    },
    "whole_planes": {
        "global-odd": Case((3, 5, 7, 7), {}),
        "global-two-passes": Case((1, 3, 131, 129), {}),
    },
    "gather": {
        "global-24-channels": Case((2, 24, 5, 7), {}, CHANNELS_LAST),
        "long-blocks": Case((3, 200), _sliding((37,), 35, 30)),
    },
}
