"""Errors for bad arguments. `_keywords.public` adds the name of the function that was called."""

from typing import Any


class ArgumentError(Exception):
    """Says which argument was bad, what came and what was expected."""

    def __init__(self, argument: str, got: Any, expected: str) -> None:
        super().__init__(argument, got, expected)
        self.caller = "jaxconv"
        self.argument, self.got, self.expected = argument, got, expected

    def __str__(self) -> str:
        return f"{self.caller}(): {self.argument} must {self.expected}; got {self.got}"


class BadValueError(ArgumentError, ValueError):
    pass


class BadTypeError(ArgumentError, TypeError):
    pass
