"""Several models fitted as one, so that they share each pass over the blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from crowdspark.blocks.arrays import Ints
from crowdspark.blocks.block import Block
from crowdspark.models.loop import Statistics
from crowdspark.models.passes import Monitor, Passes, Rows, Solved, Totals
from crowdspark.models.tuning import Tunable

T = TypeVar("T")
Each = tuple[Any, ...]
"""Something for each of the models."""
View = Callable[[Block], Block]
"""A block as a model should see it. It keeps the block's items and annotators."""


def unchanged(block: Block) -> Block:
    """The plain view."""
    return block


@dataclass(frozen=True)
class Joint:
    """The steps of every model, each on its own view. The objective is the sum of theirs."""

    name: str
    models: tuple[Tunable[Any], ...]
    views: tuple[View, ...]

    @property
    def width(self) -> int:
        return sum(model.width for model in self.models)

    def e_step(self, block: Block, parameters: Each | None) -> Statistics[Each, Each]:
        own = parameters or (None,) * len(self.models)
        each = [
            model.e_step(view(block), given)
            for model, view, given in zip(self.models, self.views, own, strict=True)
        ]
        return Statistics(
            tuple(statistics.by_annotator for statistics in each),
            tuple(statistics.totals for statistics in each),
            sum(statistics.objective for statistics in each),
        )

    def solve(self, annotators: Ints, rows: Each, totals: Each) -> Each:
        parts = zip(self.models, rows, totals, strict=True)
        return tuple(model.solve(annotators, *own) for model, *own in parts)

    def m_step(self, solved: Each, totals: Each, previous: Each | None) -> Each:
        before = previous or (None,) * len(self.models)
        parts = zip(self.models, solved, totals, before, strict=True)
        return tuple(model.m_step(*own) for model, *own in parts)

    def log_prior(self, parameters: Each) -> float:
        return sum(model.log_prior(own) for model, own in zip(self.models, parameters, strict=True))

    def score_strengths(self, annotators: Ints, rows: Each, totals: Each) -> Each:
        parts = zip(self.models, rows, totals, strict=True)
        return tuple(model.score_strengths(annotators, *own) for model, *own in parts)

    def with_strengths(self, scores: Each) -> Self:
        parts = zip(self.models, scores, strict=True)
        return replace(self, models=tuple(model.with_strengths(own) for model, own in parts))


@dataclass(frozen=True)
class ViewedPasses:
    """Passes in which every block is seen through a view."""

    passes: Passes
    view: View

    @property
    def monitor(self) -> Monitor:
        return self.passes.monitor

    def sum(self, function: Callable[[Block], T]) -> T:
        return self.passes.sum(partial(_through, self.view, function))

    def by_annotator(
        self,
        function: Callable[[Block], tuple[Rows, Totals]],
        solve: Callable[[Ints, Rows, Totals], Solved],
        width: int,
    ) -> tuple[Solved, Totals]:
        return self.passes.by_annotator(partial(_through, self.view, function), solve, width)


def _through(view: View, function: Callable[[Block], T], block: Block) -> T:
    return function(view(block))
