"""What `help()` shows for a public name: a short signature, and a whole Google-style docstring.

A docstring in the source holds a summary, any prose, and last an example. Every argument and the
result are filled in from `_descriptions`, except those that its own `Args:` or `Returns:` give.
"""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any

from jaxconv._descriptions import DESCRIPTIONS, OF_CONSTRUCTORS, SPELLINGS

_SECTION = re.compile(r"^(Args|Returns):\n((?:    .*(?:\n|$))+)", re.MULTILINE)
_ENTRY = re.compile(r"^    (\w+): (.*(?:\n     .*)*)", re.MULTILINE)
_EXAMPLE = re.compile(r"^(?:Examples:\n)?( *>>> .*)", re.MULTILINE | re.DOTALL)


def document(target: Any, operation: str) -> None:
    """Complete the help of a function, or of a layer class and its call."""
    if inspect.isclass(target):
        shared = _shared(operation) | OF_CONSTRUCTORS
        del shared["Returns"]
        target.__doc__ = _completed(target.__doc__, _shorten(target.__init__), shared)
        target, operation = target.__call__, operation + "()"
        target.__doc__ = target.__doc__ or "Apply the layer."
    target.__doc__ = _completed(target.__doc__, _shorten(target), _shared(operation))


def _shorten(function: Callable[..., Any]) -> list[str]:
    """Show the signature without annotations, whose aliases expand. Returns the arguments."""
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values()]
    vars(function)["__signature__"] = inspect.Signature(bare)
    return [name for name in whole.parameters if name != "self"]


def _shared(operation: str) -> dict[str, str]:
    rank = int(next(filter(str.isdigit, operation), 2))
    axes = ["L", "HW", "DHW"][rank - 1]
    ends = ", ".join(["front, back", "top, bottom", "left, right"][-rank:])
    words = {
        "rank": rank,
        "lengths": ", ".join(axes),
        "outs": ", ".join(f"{axis}'" for axis in axes),
        "kernel": ", ".join(f"k{axis}" for axis in axes),
        "first": f"NC{axes}",
        "last": f"N{axes}C",
        "taps": "*".join(f"k{axis}" for axis in axes),
        "flat": "`[top, left, bottom, right]`"
        if re.search("fold($|[(])", operation)
        else f"`[{ends}]`",
    }
    return {
        name: text.format_map(words)
        for pattern, texts in DESCRIPTIONS.items()
        if re.search(pattern, operation)
        for name, text in texts.items()
    }


def _completed(source: str | None, arguments: list[str], shared: dict[str, str]) -> str | None:
    if source is None:  # Under `python -OO`.
        return None
    prose, *example = _EXAMPLE.split(inspect.cleandoc(source))
    sections = dict(_SECTION.findall(prose))
    own = dict(_ENTRY.findall(sections.get("Args", "")))
    entries = [
        _paragraph(f"{name}: {own.get(name) or shared[SPELLINGS.get(name, name)]}")
        for name in arguments
    ]
    parts = [re.sub(r"\n{3,}", "\n\n", _SECTION.sub("", prose)).strip()]
    parts.append("\n".join(["Args:", *entries]))
    if result := sections.get("Returns") or shared.get("Returns"):
        parts.append("Returns:\n" + _paragraph(result))
    if example:
        parts.append("Examples:\n" + textwrap.indent(textwrap.dedent(example[0]), "    "))
    return "\n\n".join(parts) + "\n"


def _paragraph(text: str) -> str:
    """Wrap with a hanging indent. `textwrap` would add a tenth of a second to the import."""
    return "    " + "\n        ".join(re.findall(r"(\S.{0,83})(?: |$)", " ".join(text.split())))
