"""Comparing signatures, so that a call ported from a peer means the same here."""

import inspect

LEFT_OUT = {"self", "name", "device"}


def parameters(function, keyword_only=False):
    every = inspect.signature(function).parameters.values()
    return [
        (p.name, p.default)
        for p in every
        if (p.kind == p.KEYWORD_ONLY) == keyword_only and p.name not in LEFT_OUT
    ]


def assert_same_signature(ours, theirs, default_format=None):
    def with_format(pairs):
        """A layer's `data_format=None` is its rank's channel-first format."""
        return [
            (name, default_format if name == "data_format" and value is None else value)
            for name, value in pairs
        ]

    # PyTorch's dtype follows its device, which is left out, so here it goes by keyword.
    positional = [pair for pair in parameters(theirs) if pair[0] != "dtype"]
    assert with_format(parameters(ours)) == positional
    by_keyword = set(parameters(theirs) + parameters(theirs, True)) - set(positional)
    assert by_keyword <= set(with_format(parameters(ours, True)))
