"""Every speed threshold and unit cost of the Halide kernels, each with its reason."""

# By the number of vector registers: a tile's (vectors, rows). Its sums fill most of the registers,
# and each is a kernel to compile, so there are few.
TILES = {
    16: [(2, 6), (3, 4), (1, 8), (4, 2), (5, 2), (8, 1)],
    32: [(4, 6), (3, 8), (5, 5), (2, 8), (1, 8), (4, 3), (8, 1)],
}
OTHER_TILE = 1.02  # The first is the steadiest, so it takes near ties.

SLIDING_ROWS = (7, 8, 10, 12, 14)  # A sliding tile is one vector wide.
SLIDING_BLOCKS = (3, 4, 5, 6, 7)
ALTERNATED_TAPS = 5  # With fewer in a block, a tile waits on memory, which it should read in order.
FOLDED_ROWS = 3  # A long axis is folded into rows of one vector, if its terms fill this many.

# Bytes.
# One panel of all terms must stay in the second-level cache. Processors with more registers have
# a megabyte or more of it, and others half that.
PANEL_BYTES = {16: 320 * 2**10, 32: 640 * 2**10}
BLOCK_BYTES = 128 * 2**10  # A task's panels, or its running sums, share that cache with the data.
CHUNK_BYTES = 8 * 2**10  # A chunk of one panel stays in the first-level cache.
ADVISED_BYTES = 256 * 2**10  # A smaller result faults for less than asking for huge pages takes.

LINE_BYTES = 64
FAR_BYTES = 1024  # Terms this far apart are past the reach of the prefetcher.
FAR_PANELS = 4  # It follows this many planes at once, each read and written.
TURNED_BYTES = 4096  # Results in planes this large are not scattered, but transposed afterwards.
WAY_BYTES = 4096  # Lines this far apart share a set of the first-level cache.
CACHE_WAYS = 8  # The lines that one set holds.
LEAST_CHUNK = 256  # Terms, to repay adding a chunk's sums to the running ones.
CHUNK_TERMS = 576  # A chunk of a weight, whose panel then takes 144 KB at most.
LONGEST_SUM = 8192  # Terms in one running float32 sum, which is then good to 2e-6.
UNDIVIDED_TERMS = 1024  # A weight gradient with no more is summed in one go.
BAND_TILES = 128  # In chunks, this many tiles repay packing a panel.
WRAPPED_CELLS = 64  # In a corner. With more, a padded copy beats so many short runs of terms.
MOST_KINDS = 1024  # Each takes about 0.1 ms to tabulate.
SHORT_RUN = 4  # Terms. Shorter runs take longer to start than to add up.
PIECE_LISTED = 2**20  # Cells of a map. Their tables take 0.2 s to make, and stay in memory.
MOST_LISTED = 2**23  # The same, where one sample is larger than that.

# Cycles.
LATENCY = 4.5  # Of a multiply-add, with some slack. Two start in each cycle, and so do two loads.
LOAD = 1 / 16  # What a load adds even where there is room for it...
MATRIX_LOAD = {16: LOAD, 32: 1 / 6}  # ...and in a matrix product, by the number of registers.
UNALIGNED = 1.5  # Loads along a row often straddle two cache lines, and count this many times.
FETCHED = 0.045  # A byte of a panel that is too large for the first-level cache.
RUN = 8  # Starting a run of terms.
TILE = 30  # Starting and ending a tile, apart from its stores.
STORE = 2  # Finishing and storing a vector.
COPIED = 3  # Packing a vector as it lies...
PACKED = 0.55  # ...a cell as part of a square...
GATHERED = 1.1  # ...or alone, from a line that later chunks must fetch again.
STRIDED = 1.5  # Reading or writing one cell that is not beside the last.
LONE_STORE = 6  # Writing one that is alone in its line of the cache.
TASK = 50_000  # Less work than this is not worth handing to another thread.

FAR_TERMS = {16: 0.08, 32: 0.15}  # Products take this much longer when terms lie far apart.
CHANNEL_LANES = 2  # Vectors along depthwise channels wait on memory, and take this much longer.
TRANSPOSED_REUSE = 32  # Products for each cell, from which transposing it may pay.
TASKS_PER_THREAD = 4  # So that a thread which starts late holds nobody up.
FEW_THREADS = 4  # With more, one that waits costs less than moving them all.
PACKING_SHARE = 0.04  # Of a task's time, before it is cut smaller for that reason.

# Nanoseconds, on the scale of the XLA lowerings' costs.
PRODUCT = 0.0042  # A multiply-add at the processor's peak, which XLA's products nearly reach.
CYCLE = 0.1  # One that is spent on anything else.
CALL = 20_000  # Going from XLA through Python to a kernel.

# Pools.
POOLED_VECTORS = 8  # Of channels, which share the work of finding a window's cells.
POOLED_STAGED = 4  # The same, in a buffer...
POOLED_BYTES = 320 * 2**10  # ...which should stay in the second-level cache.
POOLED_STAGING = 0.05  # Nanoseconds to move a cell through it.
POOLED = 0.012  # Nanoseconds to add a tap of one channel...
COMPARED = 0.03  # ...or to compare it...
POOLED_STEP = 0.5  # ...and to find that tap, for all the channels that go together.
FOLDED = 0.06  # Nanoseconds to read a cell of channel-last columns, whose channels lie apart.
FOLLOWED_TAPS = 64  # In a larger window...
POOLED_FAR = 0.08  # ...a cell takes this much longer to come.
SCATTERED = 0.9  # Nanoseconds to add one window's gradient at its winner.
POOLED_TASK = 2**15  # Cells read. Fewer are not worth handing to another thread.

# Depthwise convolutions. As for `TILES`, but registers also hold a block of taps.
STENCILS = {16: [(2, 4), (1, 7), (1, 8)], 32: [(2, 7), (2, 8), (2, 4), (1, 7), (1, 8), (1, 14)]}
STENCIL_BLOCK = 7  # Taps. Each length is a kernel to compile, and longer ones gain little.
STENCIL_OTHER = 1.1  # Other rows than the first's must gain this much to repay a compilation.
STENCIL_STRIDE = 4  # Past this, neighbouring windows share too few cells.
STENCIL_READ = 0.5  # Cycles to find a row of the source.
STENCIL_TILE = 15  # Cycles to start and end a tile, apart from its stores.
STENCIL_SHORT = 2  # In a weight gradient, a short tile's rows take this much longer.
STENCIL_ADDED = 0.15  # Its whole tiles take this much longer, to add their sums to memory.
STENCIL_SLACK = 1.25  # A cache that is this much too small still serves most loads.
# By the bytes of one way of a cache: how much longer products take whose cells have left it.
STENCIL_EVICTED = {WAY_BYTES: 0.3, 64 * 2**10: 2}

# Panels of channels. Cycles to read or write one vector of an array...
IN_PLACE = 0.75
STAGED = 2.25  # ...through a buffer...
TRANSPOSED = 0.9  # ...for each of its lanes, if that is channel-first...
ACROSS = 0.5  # ...and the more that it takes when a tile's rows lie the wrong way.
SQUARE = 4  # The fewest cells of each lane that repay transposing in registers.
SPILLED_BYTES = 2**20  # Larger buffers leave the second-level cache...
SPILLED = 1.4  # ...and transposing into them takes this much longer.
STAGED_BYTES = 4 * 2**20  # A larger buffer would leave the last-level cache.

# Along the rows of channel-first planes.
ROW_STRIDE = 8  # Each phase is unrolled.
WIDE_PADDING = 24  # Copies are a wide padding if there is one for fewer cells than this.
ROW_VECTORS = (1, 2, 4)
# Cycles for a vector of a tap...
ROW_TAP = {"unfold": 1.5, "fold": 3, "sum_pool": 1, "sum_pool_grad": 3, "max_pool": 2}
ROW_STAGED = 3  # ...for one of the buffer...
ROW_PADDED = 2  # ...and for one cell of its padding.
