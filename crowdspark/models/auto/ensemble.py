"""The members that `auto` fits, and in which order.

A question is one categorical problem: the whole task, or one tag of a multilabel task. The members
of all questions share each pass.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

from crowdspark.blocks import trees
from crowdspark.blocks.arrays import Floats, Ints
from crowdspark.blocks.block import Block
from crowdspark.models.auto.blend import Blend, Damping, Rescaling, damping_for
from crowdspark.models.auto.copiers import Copiers
from crowdspark.models.auto.dependence import Dependence, Residuals, judge, residuals
from crowdspark.models.dawid_skene import Confusions
from crowdspark.models.ebcc import ebcc_model
from crowdspark.models.fitted import FittedClasses
from crowdspark.models.joint import Each, Joint, View
from crowdspark.models.loop import step
from crowdspark.models.multilabel import Question
from crowdspark.models.one_coin import Accuracies, OneCoin
from crowdspark.models.ordinal import Ordinal, is_graded
from crowdspark.models.passes import Passes, Trace
from crowdspark.models.problem import Problem, Shape
from crowdspark.models.sliced import SlicedConfusions, hierarchical_model
from crowdspark.models.tuning import Tunable, fit_tuned, refit_tuned

_ANCHOR = 0.5
_FEW_CELLS = 2**22
_MOST_CELLS = 2**25
"""Between these two, confusion matrices need a label for each cell to be worth their time."""
_MOST_SUBTYPE_WORK = 2**26
"""Labels times classes times subtypes in one pass."""
_DEPENDENT_TOLERANCE = 10
"""Subtypes keep drifting long after the labels have settled, so their fit stops sooner."""


@dataclass(frozen=True)
class Ensemble:
    """Fitted members: one of the first kind for each question, then one of the next kind."""

    kinds: tuple[str, ...]
    joint: Joint
    parameters: Each
    trace: Trace
    dependence: Dependence
    damping: Damping

    @property
    def views(self) -> tuple[View, ...]:
        """One for each question."""
        return self.joint.views[: len(self.parameters) // len(self.kinds)]

    def blends(self, rescaling: Rescaling, copiers: Copiers) -> tuple[Blend, ...]:
        """One for each question."""
        n_questions = len(self.views)
        members = [self.parameters[at::n_questions] for at in range(n_questions)]
        return tuple(Blend(own[0], own[1:], self.damping, rescaling, copiers) for own in members)


@dataclass(frozen=True)
class _Coins(OneCoin):
    """One coin, as a member. It has no strength to choose."""

    def score_strengths(self, annotators: Ints, rows: Floats, totals: Floats) -> None:
        return None

    def with_strengths(self, scores: None) -> Self:
        return self


def holds_matrices(shape: Shape, n_labels: int) -> bool:
    """Whether annotators get confusion matrices. Slices cannot do without them."""
    n_cells = shape.n_annotators * shape.n_classes**2
    return shape.n_slices > 0 or n_cells <= min(max(_FEW_CELLS, n_labels), _MOST_CELLS)


def fit_ensemble(passes: Passes, problem: Problem, questions: tuple[Question, ...]) -> Ensemble:
    """Fit as if votes were independent, test that, and add members that allow for the result."""
    views = tuple(question.view for question in questions)
    first = tuple(_independent(question.problem) for question in questions)
    kind = first[0].name
    earlier = tuple(_earlier_independent(question.problem) for question in questions)
    if all(earlier):
        joint, state = refit_tuned(Joint(kind, first, views), passes, problem, earlier)
    else:
        joint, state = fit_tuned(Joint(kind, first, views), passes, problem)
    sums = passes.sum(partial(_residuals, views, state.parameters))
    items_per_class = problem.n_overlapping / questions[0].problem.n_classes
    dependence = judge(sums, items_per_class)
    damping = damping_for(dependence, items_per_class)
    assert isinstance(joint, Joint)
    plain = Ensemble((kind,), joint, state.parameters, state.trace, dependence, damping)
    if not dependence.probability:
        return plain
    if kind in ("one-coin", "ordinal"):
        twice = Joint(kind, joint.models * 2, views * 2)
        return replace(plain, kinds=(kind, kind), joint=twice, parameters=state.parameters * 2)
    return _with_dependent_members(plain, passes, problem, questions)


def _independent(problem: Problem) -> Tunable[Any]:
    if holds_matrices(problem, problem.n_labels):
        if is_graded(problem) and not problem.n_slices:
            return Ordinal(problem.n_classes, problem.priors)
        return hierarchical_model(problem)
    return _Coins(problem.n_classes, problem.priors)


def _earlier_independent(problem: Problem) -> object:
    if not problem.n_slices:
        return problem.start(
            Confusions if holds_matrices(problem, problem.n_labels) else Accuracies
        )
    blend = problem.start(Blend)
    return blend.independent if blend else problem.start(SlicedConfusions)


def _earlier_dependent(questions: tuple[Question, ...], cold: Each) -> Each | None:
    """The dependent members of `--warm-start`, if they have the form of the ones to be fitted."""
    blends = [question.problem.start(Blend) for question in questions]
    by_kind = zip(*(blend.dependent if blend else () for blend in blends), strict=False)
    earlier = tuple(member for members in by_kind for member in members)
    return earlier if [*map(_form, earlier)] == [*map(_form, cold)] else None


def _form(member: FittedClasses) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in member.stored().by_annotator.items()}


def _residuals(views: tuple[View, ...], models: Each, block: Block) -> Residuals:
    each = (residuals(model, view(block)) for view, model in zip(views, models, strict=True))
    return reduce(trees.add, each)


def _most_subtypes(problem: Problem, n_questions: int) -> int:
    """As many as time and memory allow. Slices take their place."""
    if problem.n_slices:
        return 1
    n_columns = problem.n_classes * n_questions
    return min(
        _MOST_SUBTYPE_WORK // (problem.n_labels * n_columns),
        _FEW_CELLS // (problem.n_annotators * problem.n_classes * n_columns),
    )


def _with_dependent_members(
    plain: Ensemble, passes: Passes, problem: Problem, questions: tuple[Question, ...]
) -> Ensemble:
    kinds = ["anchored hierarchical"]
    models = [hierarchical_model(question.problem, _ANCHOR) for question in questions]
    from_votes, _ = step(Joint(kinds[0], tuple(models), plain.views), passes, None)
    starts = list(from_votes)
    most = _most_subtypes(questions[0].problem, len(questions))
    subtyped = [ebcc_model(question.problem, most) for question in questions]
    if subtyped[0].n_subtypes > 1:
        kinds.append("ebcc")
        models += subtyped
        for model, start in zip(subtyped, from_votes, strict=True):
            starts.append(model.split(start, problem.options.seed))

    options = replace(problem.options, tol=problem.options.tol * _DEPENDENT_TOLERANCE)
    joint = Joint(" + ".join(kinds), tuple(models), plain.views * len(kinds))
    earlier = _earlier_dependent(questions, tuple(starts))
    fit = refit_tuned if earlier else fit_tuned
    tuned, state = fit(joint, passes, replace(problem, options=options), earlier or tuple(starts))
    assert isinstance(tuned, Joint)
    return replace(
        plain,
        kinds=(*plain.kinds, *kinds),
        joint=Joint("auto", plain.joint.models + tuned.models, plain.views + tuned.views),
        parameters=plain.parameters + state.parameters,
        trace=Trace(plain.trace.objective, plain.trace.converged and state.trace.converged),
    )
