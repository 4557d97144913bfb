"""One separable layer, forwards and backwards, and the sums over each move's cells.

Activations are contiguous (positions, rows, columns, WIDTH) in any one float type, and sums are in
float32. PADDED is the width rounded up to a power of two, and CHUNK a power of two that divides it.
A loop keeps the loads of STAGES turns under way at once.
"""

import triton
import triton.language as tl


@triton.jit
def _near(
    here: tl.tensor,
    cell: tl.tensor,
    live: tl.tensor,
    down: tl.tensor,
    right: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """What lies so far `down` and `right` of some cells. Off the board, that is zero."""
    row, column = cell // COLUMNS + down, cell % COLUMNS + right
    inside = live & (row >= 0) & (row < ROWS) & (column >= 0) & (column < COLUMNS)
    return tl.load(here + (down * COLUMNS + right) * WIDTH, inside, 0.0).to(tl.float32)


@triton.jit(do_not_specialize=["count"])
def depthwise(
    x: tl.tensor,
    filtered: tl.tensor,
    filters: tl.tensor,
    count: tl.int32,
    DILATION: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    """`filtered` gets the 3x3 filters of `count` positions.

    A program takes BLOCK numbers of their rows, laid end to end, down every DILATION-th row. It
    reads each row once, and carries the unfinished sums for the row `above` and the one `level`.
    """
    line: tl.constexpr = COLUMNS * WIDTH
    side: tl.constexpr = DILATION * WIDTH
    # Every `line` blocks make BLOCK whole positions. Counting anew there keeps `number` in int32.
    block = tl.program_id(0) // DILATION
    number = block % line * BLOCK + tl.arange(0, BLOCK)
    position, place = (block // line).to(tl.int64) * BLOCK + number // line, number % line
    top, live, taps = position * (ROWS * line) + place, position < count, ()
    for tap in tl.static_range(9):
        taps += (tl.load(filters + tap * WIDTH + number % WIDTH),)
    above, level = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for row in tl.range(tl.program_id(0) % DILATION, ROWS + DILATION, DILATION, num_stages=STAGES):
        at, inside = top + row * line, live & (row < ROWS)
        left = tl.load(x + at - side, inside & (place >= side), 0.0).to(tl.float32)
        middle = tl.load(x + at, inside, 0.0)
        right = tl.load(x + at + side, inside & (place < line - side), 0.0).to(tl.float32)
        rounded = (above + left * taps[6] + middle * taps[7] + right * taps[8]).to(middle.dtype)
        above = level + left * taps[3] + middle * taps[4] + right * taps[5]
        level = left * taps[0] + middle * taps[1] + right * taps[2]
        tl.store(filtered + at - DILATION * line, rounded, live & (row >= DILATION))


@triton.jit
def mixer(
    x: tl.tensor,
    y: tl.tensor,
    filtered: tl.tensor,
    mix: tl.tensor,
    biases: tl.tensor,
    gain: tl.float32,
    slope: tl.float32,
    CELLS: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    BLOCK: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    """`y = x + gain * leaky(filtered @ mix + bias)`, for one position."""
    position, channels = tl.program_id(0).to(tl.int64), tl.arange(0, PADDED)
    start, real = position * (CELLS * WIDTH), channels < WIDTH
    square, in_square = channels[:, None] * WIDTH + channels[None, :], real[:, None] & real[None, :]
    weights = tl.load(mix + square, in_square, 0.0)
    bias = tl.load(biases + position * WIDTH + channels, real, 0.0)[None, :]
    for first in tl.range(0, CELLS, BLOCK, num_stages=STAGES):
        cell = first + tl.arange(0, BLOCK)[:, None]
        at, live = start + cell * WIDTH + channels[None, :], (cell < CELLS) & real[None, :]
        total = tl.dot(tl.load(filtered + at, live, 0.0), weights) + bias
        change = (total * tl.where(total > 0, gain, gain * slope)).to(x.dtype.element_ty)
        tl.store(y + at, tl.load(x + at, live) + change, live)


@triton.jit(do_not_specialize=["count"])
def unmix(
    dy: tl.tensor,
    filtered: tl.tensor,
    mix: tl.tensor,
    biases: tl.tensor,
    d_filtered: tl.tensor,
    d_mix: tl.tensor,
    d_biases: tl.tensor,
    count: tl.int32,
    gain: tl.float32,
    slope: tl.float32,
    CELLS: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    BLOCK: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    """Back through the activation and the mix. `d_mix` gets each program's sum, to be added up."""
    channels = tl.arange(0, PADDED)
    real = channels < WIDTH
    square, in_square = channels[:, None] * WIDTH + channels[None, :], real[:, None] & real[None, :]
    weights, d_weights = tl.load(mix + square, in_square, 0.0), tl.zeros(square.shape, tl.float32)
    for position in range(tl.program_id(0), count, tl.num_programs(0)):
        start = tl.cast(position, tl.int64) * (CELLS * WIDTH)
        bias = tl.load(biases + position * WIDTH + channels, real, 0.0)
        d_bias = tl.zeros((BLOCK, PADDED), tl.float32)
        for first in tl.range(0, CELLS, BLOCK, num_stages=STAGES):
            cell = first + tl.arange(0, BLOCK)[:, None]
            at, live = start + cell * WIDTH + channels[None, :], (cell < CELLS) & real[None, :]
            inputs = tl.load(filtered + at, live, 0.0)
            total = tl.dot(inputs, weights) + bias[None, :]
            d_total = tl.load(dy + at, live, 0.0) * tl.where(total > 0, gain, gain * slope)
            d_bias += d_total
            rounded = d_total.to(inputs.dtype)
            tl.store(d_filtered + at, tl.dot(rounded, tl.trans(weights)).to(inputs.dtype), live)
            d_weights = tl.dot(tl.trans(inputs), rounded, d_weights)
        tl.store(d_biases + position * WIDTH + channels, tl.sum(d_bias, 0), real)
    tl.store(d_mix + tl.program_id(0) * WIDTH * WIDTH + square, d_weights, in_square)


@triton.jit(do_not_specialize=["count"])
def unfilter(
    dy: tl.tensor,
    d_filtered: tl.tensor,
    x: tl.tensor,
    filters: tl.tensor,
    dx: tl.tensor,
    d_filters: tl.tensor,
    count: tl.int32,
    DILATION: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    WIDTH: tl.constexpr,
    CHUNK: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Back through one chunk's filters, over `count` cells. `d_filters` is as `unmix`'s `d_mix`."""
    channels = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
    sums = (tl.zeros((BLOCK, CHUNK), tl.float32),) * 9
    for first in range(tl.program_id(1) * BLOCK, count, tl.num_programs(1) * BLOCK):
        number = first + tl.arange(0, BLOCK)[:, None]
        cell, live = number % (ROWS * COLUMNS), number < count
        at = number.to(tl.int64) * WIDTH + channels[None, :]
        inputs = tl.load(x + at, live, 0.0).to(tl.float32)
        total, newer = tl.load(dy + at, live, 0.0).to(tl.float32), ()
        for tap in tl.static_range(9):
            down, right = (1 - tap // 3) * DILATION, (1 - tap % 3) * DILATION
            near = _near(d_filtered + at, cell, live, down, right, ROWS, COLUMNS, WIDTH)
            total += near * tl.load(filters + tap * WIDTH + channels)[None, :]
            newer += (sums[tap] + near * inputs,)
        sums = newer
        tl.store(dx + at, total.to(dx.dtype.element_ty), live)
    for tap in tl.static_range(9):
        tl.store(d_filters + (tl.program_id(1) * 9 + tap) * WIDTH + channels, tl.sum(sums[tap], 0))


@triton.jit(do_not_specialize=["count"])
def move_sums(
    table: tl.tensor,
    sums: tl.tensor,
    taps: tl.tensor,
    legal: tl.tensor,
    positions: tl.tensor,
    count: tl.int32,
    BACKWARDS: tl.constexpr,
    ROWS: tl.constexpr,
    TAPS: tl.constexpr,
    FEATURES: tl.constexpr,
    PADDED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Add up each move's rows of `table` or, BACKWARDS, add its `sums` to each of those rows."""
    move = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)[:, None]
    features, live = tl.arange(0, PADDED)[None, :], move < count
    real = live & (features < FEATURES)
    own_taps = taps + tl.load(legal + move, live, 0) * TAPS
    own_rows = table + tl.load(positions + move, live, 0) * (ROWS * FEATURES) + features
    total = tl.zeros((BLOCK, PADDED), tl.float32)
    if BACKWARDS:
        total = tl.load(sums + move * FEATURES + features, real, 0.0)
    for tap in tl.static_range(TAPS):
        row = tl.load(own_taps + tap).to(tl.int32)
        if BACKWARDS:
            tl.atomic_add(own_rows + row * FEATURES, total, real & (row >= 0), "relaxed")
        else:
            total += tl.load(own_rows + row * FEATURES, real & (row >= 0), 0.0).to(tl.float32)
    if not BACKWARDS:
        tl.store(sums + move * FEATURES + features, total, real)
