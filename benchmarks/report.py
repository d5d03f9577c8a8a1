"""Markdown tables and a chart of benchmark rows."""

from statistics import geometric_mean

MODES = ("forward", "train")


OURS = ("jaxconv", "no halide")


def best(row, *libraries, layout=None):
    """The least milliseconds of some libraries, in any layout or in one. None if none ran."""
    times = [row["ms"][library] for library in libraries]
    return min((ms for t in times for k, ms in t.items() if layout in (None, k)), default=None)


def speedup(row, peer=None, ours="jaxconv", layout=None):
    """Over one library, or over the fastest peer, at its better layout. Plain lax is no peer."""
    theirs = best(row, *([peer] if peer else row["ms"].keys() - {*OURS, "lax"}))
    mine = best(row, ours, layout=layout)
    return theirs and mine and theirs / mine


def _cells(*cells):
    return "| " + " | ".join(cells) + " |"


def _head(*cells):
    return _cells(*cells) + "\n" + _cells("---", *["---:"] * (len(cells) - 1))


def _times(ratio):
    return "-" if ratio is None else f"{ratio:.2f}x"


def header(libraries):
    ours, *peers = libraries
    names = [f"{ours} first", "last", *peers, "vs fastest"]
    return _head("case (ms)", *(name for m in MODES for name in [f"{m}: {names[0]}", *names[1:]]))


def line(*rows):
    cells = [rows[0]["name"]]
    for row in rows:
        ours, *peers = row["ms"]
        times = [best(row, ours, layout=layout) for layout in ("first", "last")]
        times += [best(row, peer) for peer in peers]
        cells += [
            "-" if ms is None else f"{ms:.{sum(ms < n for n in (1, 10, 100))}f}" for ms in times
        ]
        cells.append(_times(speedup(row)))
    return _cells(*cells)


def summary(rows, tolerance):
    """Geometric means by family, the worst cases, and any results that disagree."""
    libraries, lines = list(rows[0]["ms"]), []
    peers = [None, *(library for library in libraries if library not in OURS)]
    columns = [(mode, peer) for mode in MODES for peer in peers]

    def reduced(label, reduce, ours, family=None, layout=None):
        cells = []
        for mode, peer in columns:
            kept = [row for row in rows if row["mode"] == mode and family in (None, row["family"])]
            ratios = list(filter(None, (speedup(row, peer, ours, layout) for row in kept)))
            cells.append(_times(reduce(ratios) if ratios else None))
        return _cells(label, *cells)

    for ours in filter(libraries.__contains__, OURS):
        lines += ["", _head(ours, *(peer or f"{mode}: fastest" for mode, peer in columns))]
        families = dict.fromkeys(row["family"] for row in rows)
        lines += [reduced(family, geometric_mean, ours, family) for family in families]
        lines += [reduced("geometric mean", geometric_mean, ours), reduced("worst case", min, ours)]
        lines += [
            reduced(f"mean, if channel-{layout}", geometric_mean, ours, layout=layout)
            for layout in ("first", "last")
        ]
    lines += [""] + [
        f"{row['name']}, {row['mode']}: {peer}'s results differ from ours by {distance:.1e}"
        for row in rows
        for peer, distance in row["distance"].items()
        if not distance <= tolerance
    ]
    return "\n".join(lines)


def chart(rows, path):
    from matplotlib.figure import Figure

    names = [row["name"] for row in rows if row["mode"] == "forward"]
    figure = Figure(figsize=(12, 5), layout="constrained")
    axes = figure.subplots()
    for mode, offset in zip(MODES, (-0.2, 0.2)):
        ratios = [speedup(row) or 1 for row in rows if row["mode"] == mode]
        label = f"{mode} (geometric mean {geometric_mean(ratios):.2f}x)"
        places = [i + offset for i in range(len(names))]
        axes.bar(places, [ratio - 1 for ratio in ratios], 0.4, bottom=1, label=label)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.set_xticks(
        range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor", fontsize=8
    )
    axes.set(ylabel="speed-up over the fastest peer", xlim=(-1, len(names)), axisbelow=True)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.grid(axis="y", alpha=0.4)
    axes.legend()
    figure.savefig(path, dpi=90)
