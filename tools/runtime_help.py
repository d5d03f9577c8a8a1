"""A Griffe extension that makes the reference show what `help()` does."""

import inspect
import re
from typing import Any

import griffe


class RuntimeHelp(griffe.Extension):
    def on_function(self, *, func: griffe.Function, loader: griffe.GriffeLoader, **_: Any) -> None:
        # Griffe looks through `@public` at the function as written, with its aliases expanded.
        _take_docstring(func, loader)
        for parameter in func.parameters:
            parameter.annotation = None

    def on_class(self, *, cls: griffe.Class, loader: griffe.GriffeLoader, **_: Any) -> None:
        _take_docstring(cls, loader)
        # Fields are described as the constructor's arguments.
        for name in [name for name, member in cls.members.items() if member.kind == "attribute"]:
            cls.del_member(name)


def _take_docstring(target: griffe.Object, loader: griffe.GriffeLoader) -> None:
    if text := inspect.cleandoc(griffe.dynamic_import(target.path).__doc__ or ""):
        text = text.replace("\nReturns:\n", "\n**Returns:**\n")  # A sentence, not a list of one.
        text = re.sub(r"^>>> .*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE | re.DOTALL)
        target.docstring = griffe.Docstring(
            text,
            parent=target,
            parser=loader.docstring_parser,
            parser_options=loader.docstring_options,
        )
