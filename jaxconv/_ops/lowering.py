"""A lowering: one algorithm for some roles of one family of ops."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxconv._ops.op import Op
from jaxconv._ops.target import Target


def always(*_: Any) -> bool:
    return True


def never(*_: Any) -> bool:
    return False


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Lowering[Family: Op]:
    """All that the engine knows of an algorithm. Each question is asked of an op and a role.

    Attributes:
        name: What users pass as `lowering=`, and what `explain` prints.
        functions: One for each role that it has, named after the role and called as
            `function(op, *operands)`. Operands are plain, non-empty arrays, in either layout.
        suits: Whether it can run the role, at a sane cost in memory and compilation.
        cost: Its nanoseconds on a CPU, roughly. With None it runs only for callers who name it.
        base: Whether it is the family's plain form. That takes symbolic sizes, and accelerators
            get it unless another is preferred.
        preferred: Whether an accelerator, the third argument, should take it over the base form.
        local: Whether each result depends on its own window alone. If not, the engine turns to
            one that is whenever an operand is not finite.
        portable: Whether it is plain XLA, which can be exported, and run on any platform.
        partitions: Whether XLA shares it out over devices without gathering the batch.
        fuses: Whether XLA may optimise it together with its neighbours. If not, it is one step,
            which shares its temporaries' memory with the other steps.
        sums_half: Whether it takes half precision as it is, and still sums in float32.
        finishes: Whether it applies an op's `finish` itself. If so, it is also given the bias.
        wraps: Whether it can read across an op's `edges`. If not, it gets ops without them.
        mirrors: Whether it takes a `mirrored` weight as it lies. If not, that is reversed apart.
        drops_padding: Whether a max pool's winners may lie in the padding, and then get nothing.
        reads_primal: Whether it is given a role's "primal" operand, which most have no use for.
    """

    name: str
    functions: Sequence[Callable[..., jax.Array]]
    suits: Callable[[Family, str], bool] = always
    cost: Callable[[Family, str], float] | None
    base: bool = False
    preferred: Callable[[Family, str, Target], bool] = never
    local: bool = True
    portable: bool = True
    partitions: Callable[[Family, str], bool] = always
    fuses: Callable[[Family, str], bool] = never
    sums_half: Callable[[Family, str], bool] = never
    finishes: bool = False
    wraps: bool = False
    mirrors: bool = False
    drops_padding: bool = False
    reads_primal: bool = False

    @property
    def roles(self) -> dict[str, Callable[..., jax.Array]]:
        return {function.__name__: function for function in self.functions}
