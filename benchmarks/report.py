"""Markdown tables and a chart of benchmark rows."""

from statistics import geometric_mean

MODES = ("forward", "train")


def speedup(row, peer=None):
    """Over one peer, or over the fastest. None if that peer was capped."""
    peers = [peer] if peer else [name for name in row["ms"] if name != "jaxconv"]
    times = [row["ms"][name] for name in peers if row["ms"][name] is not None]
    return min(times) / row["ms"]["jaxconv"] if times else None


def _cells(*cells):
    return "| " + " | ".join(cells) + " |"


def _head(*cells):
    return _cells(*cells) + "\n" + _cells("---", *["---:"] * (len(cells) - 1))


def _times(ratio):
    return "-" if ratio is None else f"{ratio:.2f}x"


def header(libraries):
    ours, *peers = libraries
    return _head("case (ms)", *(c for m in MODES for c in [f"{m}: {ours}", *peers, "vs fastest"]))


def line(*rows):
    cells = [rows[0]["name"]]
    for row in rows:
        cells += [
            "capped" if ms is None else f"{ms:.{(ms < 100) + (ms < 10)}f}"
            for ms in row["ms"].values()
        ]
        cells.append(_times(speedup(row)))
    return _cells(*cells)


def summary(rows, tolerance):
    """Geometric means by family, the worst cases, and any results that disagree."""
    peers = [None, *list(rows[0]["ms"])[1:]]
    columns = [(mode, peer) for mode in MODES for peer in peers]

    def reduced(label, reduce, family=None):
        cells = []
        for mode, peer in columns:
            kept = [row for row in rows if row["mode"] == mode and family in (None, row["family"])]
            ratios = list(filter(None, (speedup(row, peer) for row in kept)))
            cells.append(_times(reduce(ratios) if ratios else None))
        return _cells(label, *cells)

    lines = ["", _head("speed-up", *(peer or f"{mode}: fastest" for mode, peer in columns))]
    lines += [reduced(f, geometric_mean, f) for f in dict.fromkeys(row["family"] for row in rows)]
    lines += [reduced("geometric mean", geometric_mean), reduced("worst case", min), ""]
    lines += [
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
