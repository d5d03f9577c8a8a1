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
        "data_format": 'Where the channels lie, "{first}" or "{last}". Shapes are given for the '
        "first.",
        "lowering": 'The algorithm to force, such as "lax". None chooses; see `jaxconv.explain`.',
    },
    "conv": {
        "weight": "The filters, `[O, C/groups, {kernel}]` for either `data_format`.",
        "bias": "One value per output channel, `[O]`, or None.",
        "groups": "The number of independent groups of channels. C makes it depthwise.",
        "padding_mode": 'What padding holds: "zeros", "reflect", "replicate" or "circular".',
        "activation": "A function to apply after the bias, such as `jax.nn.relu`.",
        "precision": "As in `jax.lax`. None follows `jax.default_matmul_precision`.",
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
    "conv1d": {"padding": _PADDING + ' "causal" pads the start alone, so no output sees ahead.'},
    "transpose": {
        "weight": "The filters, `[C, O/groups, {kernel}]` for either `data_format`.",
        "weight_attr": _WEIGHT_ATTR + "uniform within sqrt(6 / ((C + O / groups) * taps)).",
        "padding_mode": 'Only "zeros".',
        "stride": "The step in the result between neighbouring inputs. " + _SIZE,
        "padding": "The cells to crop, in any form that `jaxconv.conv{rank}d` takes. Beware that "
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
        "state": "None for the first chunk, and then what the last call returned.",
        "flush": "Whether this chunk is the last. It may be empty.",
        "Returns": "The outputs `[N, O, L']` that are now settled, and the next state, which is "
        "None after a flush.",
    },
    "fold": {"Returns": '`[N, C*kH*kW, L]` for L windows, or `[N, L, C*kH*kW]` with "NHWC".'},
    "^fold": {
        "x": 'The L columns, `[N, C*kH*kW, L]`, or `[N, L, C*kH*kW]` with "NHWC".'
        + _OPTIONAL_BATCH,
        "output_size": "The result's spatial size. " + _SIZE,
        "Returns": "An array `[N, C, *output_size]`, in which overlaps add up.",
    },
    "pool": {
        "stride": "The step between windows, by default `kernel_size`. " + _SIZE,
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
