"""The label-only models by name, and the checks that come before a fit."""

from collections.abc import Iterable
from dataclasses import replace

from crowdspark.errors import InputError
from crowdspark.models.auto import AUTO
from crowdspark.models.continuous.gaussian import GAUSSIAN
from crowdspark.models.dawid_skene import DAWID_SKENE, TWO_COIN
from crowdspark.models.fitted import Fit, Fitted, ModelSpec, Stored
from crowdspark.models.majority import MAJORITY
from crowdspark.models.one_coin import ONE_COIN, at_the_prior
from crowdspark.models.ordinal import ORDINAL
from crowdspark.models.passes import Passes
from crowdspark.models.problem import Problem, Shape
from crowdspark.options.declare import flag_of

MODELS = {
    spec.name: spec
    for spec in (
        AUTO,
        MAJORITY,
        ONE_COIN,
        TWO_COIN,
        DAWID_SKENE,
        ORDINAL,
        GAUSSIAN,
    )
}

MOST_TABLE_BYTES = 2**30
"""The largest table of annotator parameters. Every executor holds a few copies of it."""


def check_options(spec: ModelSpec, task: str, given: Iterable[str]) -> None:
    """Refuse a task, or one of the `given` prior options, that the model cannot honour."""
    spec = _for_task(spec, task)
    if task not in spec.tasks:
        others = [other for other in MODELS.values() if task in other.tasks]
        raise InputError(f"--model {spec.name} does not handle --task {task}.", _use(others))
    for name in given:
        if name not in spec.options:
            others = [m for m in MODELS.values() if name in m.options and task in m.tasks]
            raise InputError(
                f"--model {spec.name} cannot use {flag_of(name)}.",
                "Leave the option out." + (f" Or: {_use(others)}" if others else ""),
            )


def check_shape(spec: ModelSpec, shape: Shape) -> None:
    """Refuse a model that cannot hold this many classes or annotators."""
    spec = _for_task(spec, shape.task)
    if _holds(spec, shape):
        return
    remedy = _use([m for m in MODELS.values() if shape.task in m.tasks and _holds(m, shape)])
    if not _takes_classes(spec, shape):
        raise InputError(
            f"--model {spec.name} takes at most {spec.most_classes} classes, "
            f"and the labels have {shape.n_classes:,}.",
            remedy,
        )
    raise InputError(
        f"--model {spec.name} needs {_table_bytes(spec, shape) / 2**30:,.1f} GiB of memory for "
        f"each copy of its parameters ({shape.n_annotators:,} annotators, {shape.n_classes:,} "
        f"classes), and the limit is {MOST_TABLE_BYTES / 2**30:g} GiB.",
        remedy,
    )


def fit(spec: ModelSpec, passes: Passes, problem: Problem) -> Fit:
    """Fit a model, unless the data cannot tell a good annotator from a bad one."""
    if (chosen := _for_task(spec, problem.task)) is not spec:
        choice = {"model": chosen.name, "reason": "the labels are numbers"}
        return replace(fit(chosen, passes, problem), choice=choice)
    if problem.n_overlapping or problem.n_gold:
        return spec.fit(passes, problem)
    keep_prior = spec.needs_overlap and problem.task in ONE_COIN.tasks
    result = at_the_prior(problem) if keep_prior else spec.fit(passes, problem)
    warning = (
        "Annotator quality cannot be estimated: no item was labelled by two annotators, so each "
        "label is taken as given. Have some items labelled twice, or give --gold."
    )
    return replace(result, warnings=(*result.warnings, warning))


def restore(stored: Stored) -> Fitted:
    """The fitted model that was stored."""
    spec = MODELS.get(stored.kind)
    if spec is None or spec.restore is None:
        raise InputError(
            f"The saved model is of the kind {stored.kind!r}, which cannot be used here.",
            "Give a run that `crowdspark aggregate` wrote, with this version or an earlier one.",
        )
    return spec.restore(stored)


def _for_task(spec: ModelSpec, task: str) -> ModelSpec:
    return GAUSSIAN if spec is AUTO and task in GAUSSIAN.tasks else spec


def _table_bytes(spec: ModelSpec, shape: Shape) -> int:
    return 8 * shape.n_annotators * spec.width(shape)


def _takes_classes(spec: ModelSpec, shape: Shape) -> bool:
    return spec.most_classes is None or shape.n_classes <= spec.most_classes


def _holds(spec: ModelSpec, shape: Shape) -> bool:
    return _takes_classes(spec, shape) and _table_bytes(spec, shape) <= MOST_TABLE_BYTES


def _use(specs: Iterable[ModelSpec]) -> str:
    return f"Use --model {' or '.join(spec.name for spec in specs)}."
