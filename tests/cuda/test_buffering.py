"""A block's part of the work fits its shared memory, which no emulated kernel would notice."""

from gpu import kernels
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pypool._backends.cuda.planning.buffering import reach
from pypool._backends.cuda.planning.ranked import ranked_tiles_for
from pypool._backends.cuda.planning.scatter import scatter_for
from pypool._backends.cuda.planning.separable import Sizes, patches_for
from pypool._backends.cuda.planning.strips import strips_for, takes_strips


@st.composite
def geometries(draw, least_kernel, most_kernel):
    kernel = draw(st.integers(least_kernel, most_kernel))
    pads = st.integers(0, kernel - 1)
    window = {
        "kernel": (kernel, kernel),
        "stride": draw(st.integers(1, 3)),
        "padding": [(draw(pads), draw(pads))] * 2,
        "ceil_mode": draw(st.booleans()),
    }
    sides = (draw(st.integers(kernel + 1, draw(st.sampled_from([40, 300, 2000])))) for _ in "hw")
    return kernels.geometry_of((draw(st.sampled_from([1, 7, 5000])), *sides), window)[0]


def assert_fits(geometry, rows, backward, buffering):
    _, height, width = geometry.windows
    down, across = reach(height, rows, backward), reach(width, width.stride, backward)

    def row_of(band, rows_in_plane, first, step):
        plane, band = divmod(band, down.tiles)
        return plane * rows_in_plane + min(max(first + band * step, 0), rows_in_plane)

    for block in range(down.tiles):  # after so many, the pattern repeats
        first = block * buffering.bands_per_block
        last = first + buffering.bands_per_block - 1
        read = row_of(last, down.sources, down.first + down.length, down.step)
        read -= row_of(first, down.sources, down.first, down.step)
        written = row_of(last, down.targets, rows, rows) - row_of(first, down.targets, 0, rows)
        assert read * across.sources <= buffering.capacities.source_capacity
        assert written * across.targets <= buffering.capacities.target_capacity


@settings(max_examples=200)
@given(geometries(2, 5), st.sampled_from([2, 4]), st.booleans(), st.booleans())
def test_strips_fit(geometry, itemsize, mask, backward):
    assume(takes_strips(geometry))
    strips = strips_for(geometry, itemsize, mask, True, backward)
    if strips.buffering:
        assert_fits(geometry, strips.rows, backward, strips.buffering)


@settings(max_examples=100)
@given(geometries(6, 16), st.sampled_from([3, 5, 6]))
def test_scattered_tiles_fit(geometry, output_bytes):
    scatter = scatter_for(geometry, output_bytes, True)
    if scatter and scatter.buffering:
        assert_fits(geometry, scatter.rows, True, scatter.buffering)


@settings(max_examples=100)
@given(geometries(2, 39), st.sampled_from([1, 3, 37]), st.sampled_from([4, 8, 32, 64]))
def test_patches_fit(geometry, inner, state):
    sizes = Sizes(4, state, 5)
    patches = patches_for(geometry._replace(inner=inner), sizes)
    assume(patches)
    results = patches.runs * patches.run * patches.channels
    rows = patches.bands_per_patch * patches.rows
    assert 0 < rows * (max(patches.row_states, results) | 1) <= sizes.capacity


@settings(max_examples=100)
@given(geometries(5, 39), st.sampled_from([4, 8, 16]))
def test_ranked_tiles_fit(geometry, key_bytes):
    tiles = ranked_tiles_for(geometry, lambda _: key_bytes)
    assume(tiles)
    _, height, width = geometry.windows
    cells = reach(height, tiles.rows, False).length * reach(width, tiles.columns, False).length
    slots = 1 << tiles.slot_bits
    assert cells <= slots
    assert tiles.rows + tiles.columns <= tiles.lines
    assert slots * key_bytes + slots // 8 * tiles.lines <= 48 * 1024
