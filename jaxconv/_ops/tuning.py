"""Every speed threshold and unit cost of the XLA lowerings, each with its reason.

The figures are from `python -m benchmarks.lowerings` on two cores of x86 servers.
Only their ratios matter.
"""

# Unit costs, in nanoseconds.

PRODUCT = 0.0055  # A multiply-add in a matrix product.
FUSED = 0.022  # An operation in a vectorised loop.
REDUCED = 0.09  # One in a reduction, which XLA vectorises poorly.
REDUCED_RUN = 1.5  # Starting a reduction's innermost loop.
COPY = 0.2  # A cell written and read again.
MOVED = 0.3  # One that a transpose moves.
CLEARED = 0.02  # One that is only set to zero.
STREAMED = 0.04  # One that comes from memory, or goes there.
FOLDED = 0.08  # One that is only read, and added to others.
GATHERED = 0.3  # A cell read through an index.
SCALAR = 0.5  # An operation in a loop that takes one cell at a time, such as `reduce_window`'s.
SCATTERED = 3.0  # A cell added through an index.
LOOP_STEP = 10_000  # A step of a loop, which wakes the threads.
BORDER = 150_000  # The steps of an op on one border of a padding mode, which run on one core.
SPREAD = {"sum_pool_grad": 0.05, "max_pool_grad": 0.1}  # A cell written from its one window.

# Memory.

# The bytes of temporaries that one step should have. Fresh pages cost 0.25 ms per MB, ten times a
# pass over memory in cache, and malloc returns every block of more than 32 MB to the system.
CPU_BUDGET = 13 * 2**20
ACCELERATOR_BUDGET = 2**30  # These need only stay within their memory.

TEMPORARY_GROWTH = 1.5  # Past the budget, one temporary may be this many times the data.

# Huge pages.
HINTED_BYTES = 2 * 2**20  # A network that is trained on an array this large is worth a hint.
HINT_SECONDS = 0.002  # Asking takes 0.02 ms, so a step in a tight loop does it this seldom.
REUSED_BYTES = 32 * 2**20  # malloc keeps blocks up to this size, so their pages are seldom fresh.
MAPS_SECONDS = 0.5  # Listing the mappings takes a millisecond, so it is done this seldom.

PLANNED_BATCH = 8  # What a symbolic batch is taken to be.
PIECE_OVERHEAD = 0.1  # Twice as many pieces take about this much longer.

# Unrolled loops.

UNROLLED_TAPS = 64  # Each unrolled tap costs about 3 ms of compilation.
SHIFTED_TERMS = 128  # The most, where a loop or a scatter would be the alternative.
VECTORISED_TERMS = 124  # With more, LLVM leaves a loop along the channels scalar.
LOOPED_WINDOWS = 16  # The terms of each partial sum of a weight's gradient. More crowd the cache.
REDUCED_TERMS = 32  # A reduction with this many results takes twice as long for each.
LANES = 8  # A vectorised loop over this many cells takes twice as long for each.
UNVECTORISED = 4  # The slowdown of a fused sum whose cells are masked, strided or out of cache.
CROWDED_BYTES = 20_000  # Of the first-level cache, which the cells share with their weights.
UNROLLED_PRODUCTS = 25  # Each unrolled matrix product costs about 15 ms of compilation.
UNROLLED_GROUPS = 64  # ResNeXt has at most this many. Each is a call of its own.
MASKED_TAPS = 9  # Up to here, masking each tap's edge beats a padded copy. Then nothing vectorises.
MASKED_CORNERS = 2  # Channel-last, a pool's slowdown once nearly every tap has a mask.
MASKED_COPIES = 2  # The same, for the cells that a padding mode copies along one axis.
JOINED_ROW = 64  # From this length, joining a row to its copies beats a gather.
BORDER_ROWS = 4  # The most copies in a border that is an op of its own. Each is a step.
ROW_COPIES = 3  # Channel-first, a padding mode's copy takes as long as this many plain ones.
ACCELERATOR_COPIES = 16  # There, masks save a scatter and its widened copy of the array.
FUSED_PHASES = 8  # XLA fuses a stack of at most this many arrays.
FUSED_OVERLAPS = 27  # Windows over one cell that one loop can add. More go an axis at a time.
GATHERED_RUN = 16  # The taps per pass of a long irregular window.
POOLED_RUN = 8  # The taps per pass of a long window. A pass costs as much as ten more taps.
# The time for a shifted tap, over that of comparing one.
TAP_SHARES = {"sum_pool": 0.35, "sum_pool_grad": 1, "max_pool": 1, "max_pool_winner": 2.5}
WINNER_PASSES = 6  # A gathered tap takes this many times as long when the winner is wanted too.
STRIDED_WINNERS = 2.5  # And this many times as long again if it reads every other cell of a row.
WINNER_TAPS = 8  # Channel-first, so many are gathered faster at once than an axis at a time...
WINNER_ROW = 256  # ...and so are this many in a whole row of windows.
SEARCHED_SHARE = 8  # A gather of single cells pays if it reads one in this many, or fewer.
STACK_GROWTH = 2.5  # A stack of windows may be this much larger than the input, for memory.
COMPARED_WINDOWS = 256  # Up to here, comparing a cell with every bound beats a binary search.
GATHERED_CHANNELS = 8  # With fewer, a gather of channel vectors is slower than a scatter.

SUMMED_RUN = 4096  # A running float32 sum of this many positive terms is good to 1e-6.

# A GPU's convolutions in float32, from an H100 under jax 0.11. Each form wins in both layouts,
# since within a network XLA gives an op the layout of its neighbours.

GPU_SHIFTED_CHANNELS = 32  # A warp's worth. With 3, channel-last, shifted slices lose to cuDNN.
GPU_LONG_KERNEL = 7  # Up to 4 taps on an axis, cuDNN's depthwise weight gradient is the faster.
GPU_PATCH_TAPS = 64  # Patches of 256 cells are 3 to 100 times faster as a product; of 4, slower.

# Matrix products.

WEIGHT_MOVES = 6  # Copies' worth of time to bring a weight into another order.
WEIGHT_PACKING = 0.4  # Nanoseconds for each weight of a product, before it starts.
CACHED_MATRIX = 2**17  # The cells of a matrix that stays in a core's cache.
PRODUCT_TILE = 16  # A narrower product takes as long as one this wide.
PACKING_ROWS = 128  # Up to here, a product spends much of its time packing its right side.
OWN_PRODUCT_WINDOWS = 512  # A sample with fewer cannot fill the tiles, so samples share a product.
PIECE_WINDOWS = 256  # A piece packs the weights again, which this many windows repay.
COLUMN_COPIES = 1.3  # Copies' worth of time for an unfolded cell, which is also packed.
FOLD_OVER_UNFOLD = 2  # Adding columns back costs this many times as much as making them.

# XLA's own CPU convolution, the "nhwc" lowering.

NAIVE_PRODUCT = 0.5  # A multiply-add in the loop that it falls to for other layouts and dtypes.
UNCACHED_PRODUCT = 1.2  # Its slowdown in two dimensions, once the weights outgrow the cache.
NATIVE_NARROW_GROUPS = 32  # It runs groups one after another, which pays with this many channels.
NATIVE_FEW_CHANNELS = 16  # With no more on either side, XLA takes another kernel...
NATIVE_TAP = 1.2  # ...which spends this many nanoseconds on each tap of each window.
NATIVE_PACKING = 16  # Products' worth of time to pack each input cell.

# Winograd's tiles.

JOINT_POINTS = 50  # Axes share one transform matrix while it has at most this many rows.
PASS = 24  # A pass over an array in cache takes as long as this many multiply-adds per cell.
LEAST_TILES = 128  # With fewer rows than this, a matrix product spends its time packing weights.
