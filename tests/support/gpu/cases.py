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

# Windows that are pooled one axis at a time.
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
    "tall": Case((2, 110, 4), _sliding((70, 1), 1, (20, 0))),
    "adaptive-large": Case((2, 50, 61), {"output_size": (3, 2)}),
}

ALL = SMALL | LARGE
