"""What each argument and result means, written once for `_help` to put in every docstring.

Each pattern is searched for in an operation's name, such as "maxpool2d", "conv2dtranspose" or
"conv1dstream", followed by "()" for a layer's call. Later patterns override earlier ones. An entry
serves PyTorch's spelling of its argument too, and "Returns" describes the result.
"""

_SIZE = "An int, or one per axis."
_PADDING = (
    "An int; one per axis; two per axis, {flat}; a (before, after) pair per axis; "
    '"valid" for none; or "same" (also "same_upper", "same_lower") for ceil(n / stride) outputs.'
)
_CONV_PADDING = _PADDING + ' "full" gives every window that meets the input.'
_ANY_FORMAT = 'Where the channels lie, such as "NCHW" or "NHWC". None means channel-first.'
_MASK = " With a mask, the pair of that and int32 indices of the same shape."
_OPTIONAL_BATCH = " The batch axis is optional."
_WEIGHT_ATTR = "The initial weight, or a `jax.nn.initializers` function. By default it is "

DESCRIPTIONS: dict[str, dict[str, str]] = {
    "": {
        "x": "The input, `[N, C, {lengths}]`." + _OPTIONAL_BATCH,
        "kernel_size": "The window's size. " + _SIZE,
        "stride": "The step between windows. " + _SIZE,
        "dilation": "The step between a window's taps. " + _SIZE,
        "padding": _PADDING,
        "padding_mode": 'What padding holds: "zeros", "reflect", "symmetric", "replicate" or '
        '"circular". One, or one per axis.',
        "data_format": 'Where the channels lie, "{first}" or "{last}". Shapes are given for the '
        "first.",
        "lowering": 'The algorithm to force, such as "lax". None chooses; see `jaxconv.explain`.',
    },
    "conv": {
        "weight": "The filters, `[O, C/groups, {kernel}]` for either `data_format`.",
        "bias": "One value per output channel, `[O]`, or None.",
        "groups": "The number of independent groups of channels. C makes it depthwise.",
        "activation": "A function to apply after the bias, such as `jax.nn.relu`.",
        "precision": "As in `jax.lax`. None follows `jax.default_matmul_precision`.",
        "preferred_element_type": "The result's dtype, as in `jax.lax`. With an integer one the "
        "sums are exact, and wrap round on overflow.",
        "padding": _CONV_PADDING,
        "in_channels": "The input's channels, C.",
        "out_channels": "The result's channels, O.",
        "weight_attr": _WEIGHT_ATTR + "normal, with std sqrt(2 / (C * taps)).",
        "bias_attr": "The initial bias, a `jax.nn.initializers` function, or False for no bias. "
        "By default it is zeros.",
        "dtype": "The dtype of the weight and bias.",
        "key": "The PRNG key that the initial weight and bias are drawn from. compat draws both "
        "uniformly within 1 / sqrt(weight.shape[1] * taps). To load a checkpoint, assign to the "
        "layer's `weight` and `bias`.",
        "Returns": "An array `[N, O, {outs}]`.",
    },
    "conv1d": {
        "padding": _CONV_PADDING + ' "causal" pads the start alone, so no output sees ahead.'
    },
    "transpose": {
        "weight": "The filters, `[C, O/groups, {kernel}]` for either `data_format`.",
        "weight_attr": _WEIGHT_ATTR + "uniform within sqrt(6 / ((C + O / groups) * taps)).",
        "padding_mode": 'With "circular", what padding would crop wraps round; otherwise "zeros". '
        "One, or one per axis.",
        "stride": "The step in the result between neighbouring inputs. " + _SIZE,
        "padding": "The cells to crop, in any form that a pool takes. Beware that "
        '"same" is Paddle\'s: it crops what that would pad on an input of length n. For '
        '`n * stride` outputs, as in lax and ONNX, use "same_upper".',
        "output_padding": "Cells to add at the end, fewer than max(stride, dilation). " + _SIZE,
        "output_size": "The spatial size wanted, from the base length up to but not including "
        "base + stride, in place of `output_padding`.",
        "Returns": "An array `[N, O, {outs}]`. An axis's base length is "
        "`(n - 1) * stride + dilation * (k - 1) + 1 - before - after`.",
    },
    "stream": {
        "chunk": "The next stretch of the signal, `[N, C, L]`." + _OPTIONAL_BATCH,
        "state": "At first None, or what `initial_state` gives; then what the last call returned.",
        "flush": "Whether this chunk is the last. It may be empty.",
        "Returns": "The outputs `[N, O, L']` that are now settled, and the next state, which is "
        "None after a flush.",
    },
    "fold": {"Returns": '`[N, C*{taps}, L]` for L windows, or `[N, L, C*{taps}]` with "{last}".'},
    "^fold": {
        "x": 'The L columns, `[N, C*{taps}, L]`, or `[N, L, C*{taps}]` with "{last}".'
        + _OPTIONAL_BATCH,
        "output_size": "The result's spatial size. " + _SIZE,
        "Returns": "An array `[N, C, *output_size]`, in which overlaps add up.",
    },
    "pool": {
        "stride": "The step between windows, by default `kernel_size`. " + _SIZE,
        "padding_mode": 'What padding holds: no cells for "zeros", or "reflect", "symmetric", '
        '"replicate" or "circular". One, or one per axis. A mask names the cell that was copied.',
        "ceil_mode": "Keep a last, partial window, unless it starts past the input.",
        "return_mask": "Also return each maximum's flat index within its plane of the input.",
        "exclusive": "Leave padding out of the count. What `ceil_mode` adds is never counted.",
        "count_include_pad": "Count padding. What `ceil_mode` adds is never counted.",
        "divisor_override": "Divide each sum by this, rather than by its count.",
        "norm_type": "The power p. No absolute value is taken, except that inf and -inf give the "
        "largest and smallest absolute value.",
        "Returns": "An array `[N, C, {outs}]`.",
    },
    "maxpool": {"Returns": "An array `[N, C, {outs}]`." + _MASK},
    "adaptive": {"output_size": "The result's spatial size. " + _SIZE + " None keeps an axis."},
    "fractional": {
        "kernel_size": "The size of overlapping windows. " + _SIZE + " Outside compat, None gives "
        "disjoint windows that tile the input.",
        "output_size": "The result's spatial size, at most n - kernel_size + 1. " + _SIZE,
        "output_ratio": "The result's spatial size as a fraction of the input's, in place of "
        "`output_size`. A number, or one per axis.",
        "random_u": "The one number in (0, 1) that places all windows. An array may be traced.",
        "pseudo_random": "With False, the steps between windows are shuffled anew for each axis, "
        "as they are by default in TensorFlow. That needs `key`.",
        "_random_samples": "The numbers in [0, 1) that place the windows, `[N, C, {rank}]`, "
        "ordered (W, H) in 2-d and (D, H, W) in 3-d.",
        "key": "A PRNG key to place the windows with, if no numbers are given for that.",
    },
    "unpool": {
        "indices": "A max pool's mask. Of values with one index, the last stays and takes the "
        "gradient. An index out of range raises; when traced, its value is dropped.",
        "kernel_size": "The pool's kernel size.",
        "stride": "The pool's stride, by default `kernel_size`.",
        "padding": "The pool's padding.",
        "output_size": "The pool's input size, or whole shape, if that was not the default.",
        "Returns": "An array `[N, C, {outs}]`. An axis's default length is "
        '`(n - 1) * stride + kernel_size - before - after`, or `n * stride` for "same".',
    },
    "interpolate|upsample": {
        "x": "The input, `[N, C, ...]` with one to three spatial axes. The batch axis is optional "
        "where `mode`, `data_format` or a size for each axis gives the rank.",
        "size": "The result's spatial size. " + _SIZE,
        "scale_factor": "In place of `size`, what to multiply the lengths by, rounding down. A "
        "number, or one per axis.",
        "mode": '"nearest", "area", "linear" (1-d), "bilinear", "bicubic" (2-d) or "trilinear" '
        '(3-d). compat adds "nearest-exact", and "lanczos" (2-d, with `antialias`).',
        "align_corners": "Put the first and last outputs on the first and last cells.",
        "align_mode": "For the linear modes without `align_corners`: 0 lines up the cells' "
        "middles, and 1 their starts.",
        "data_format": _ANY_FORMAT,
        "recompute_scale_factor": "Place outputs by the ratio of the lengths after rounding, "
        "rather than by `scale_factor`.",
        "antialias": "In the 2-d modes, widen the filter when shrinking, as Pillow does.",
        "Returns": 'An array `[N, C, *size]`. The "nearest" modes keep the dtype; the others give '
        "floats.",
    },
    "shuffle": {
        "x": "The input, `[N, C, H, W]`, with any number of batch axes.",
        "upscale_factor": "The blocks' side, r. Its square must divide the channels.",
        "downscale_factor": "The blocks' side, r, which must divide the height and width.",
        "Returns": "An array `[N, C/(r*r), H*r, W*r]`.",
    },
    "unshuffle": {"Returns": "An array `[N, C*r*r, H/r, W/r]`."},
    "^pad": {
        "x": "The input, of any rank.",
        "pad": "Amounts before and after the last spatial axis, then the one before it, and so on. "
        'A negative one crops. In "constant" mode, a list that is not as long as that starts at '
        "the array's last axis; but see `pad_from_left_axis`.",
        "mode": '"constant", "reflect", "symmetric", "replicate" or "circular".',
        "value": 'What "constant" padding holds. It may be traced.',
        "data_format": _ANY_FORMAT,
        "pad_from_left_axis": "Whether amounts for every axis start at the first.",
        "Returns": "An array of the same dtype and rank.",
    },
    r"^(?!fractional).*\(\)": {"key": "Ignored, so that a container may pass each layer a key."},
    r"fractional.*\(\)": {"key": "Places the windows. Ignored if the constructor fixed them."},
}

# Where a layer's constructor means something else by a name than its function does.
OF_CONSTRUCTORS = {
    "bias": "Whether to add a bias.",
    "random_u": "The one number in (0, 1) that fixes all windows. With None, calls need a key.",
}

SPELLINGS = {
    "input": "x",
    "return_indices": "return_mask",
    "kernel_sizes": "kernel_size",
    "output_sizes": "output_size",
    "strides": "stride",
    "paddings": "padding",
    "dilations": "dilation",
}
