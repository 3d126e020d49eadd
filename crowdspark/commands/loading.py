"""From the settings of any command that takes labels to packed blocks and a problem to fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from crowdspark.commands import input_checks
from crowdspark.commands.context import Context
from crowdspark.commands.earlier import open_earlier
from crowdspark.commands.expectations import gate
from crowdspark.commands.priors import ANNOTATOR_PRIORS, build_priors
from crowdspark.commands.resuming import monitor_for
from crowdspark.contracts.tables import contract
from crowdspark.engine.dataset import Dataset
from crowdspark.engine.local import LocalEngine
from crowdspark.engine.passes import BlockPasses
from crowdspark.errors import InputError
from crowdspark.inputs.classes import resolve_classes
from crowdspark.inputs.labels import open_labels
from crowdspark.inputs.lookalikes import lookalike_warnings
from crowdspark.inputs.source import Source
from crowdspark.inputs.tables import open_table, read_table
from crowdspark.inputs.votes import KIND_OF_TASK
from crowdspark.models.problem import Problem, Shape
from crowdspark.options.declare import TableSource, narrow
from crowdspark.options.modelling import FitOptions, PriorOptions
from crowdspark.options.recovering import RecoveryOptions
from crowdspark.options.running import EngineOptions
from crowdspark.options.voting import VoteOptions
from crowdspark.outputs.grades import check_order
from crowdspark.outputs.names import Names
from crowdspark.packing.columns import as_array, positions_in
from crowdspark.packing.crowd import Crowd, input_bytes, shuffle
from crowdspark.packing.sides import GOLD, ITEM_PRIORS, Side, attach_gold, attach_item_priors
from crowdspark.packing.survey import Survey
from crowdspark.packing.tags import TagCodec
from crowdspark.packing.tally import Match
from crowdspark.packing.vocabulary import ClassCodec, Codec, NumberCodec, Vocabulary

_EXCLUDE = "--exclude-annotators"


@dataclass(frozen=True, kw_only=True)
class LabelSettings(RecoveryOptions, EngineOptions, FitOptions, PriorOptions, VoteOptions):
    """The options of every command that fits a model to labels."""


@dataclass(frozen=True)
class Loaded:
    """Labels that are ready for a model."""

    source: Source
    crowd: Crowd
    problem: Problem
    passes: BlockPasses
    names: Names
    matches: dict[str, Match]
    warnings: tuple[str, ...]
    handed_on: dict[str, Dataset[pa.Table]]
    """The tables that a later `--history` will need beside the model."""


@contextmanager
def loading(
    settings: LabelSettings,
    context: Context,
    check: Callable[[Shape], None],
    sides: Sequence[Side] = (),
    earlier_classes: Sequence[str] = (),
) -> Iterator[Loaded]:
    """Read, check and pack. `check` may refuse the data's shape before it is packed.

    One of `sides` replaces a common side that has its flag.

    If the block fails, the blocks are released. If it ends well, they are the caller's to release.
    """
    source = open_labels(settings, KIND_OF_TASK[settings.task], context.spark)
    input_checks.check_columns(source, settings.repeats)
    earlier = open_earlier(settings, settings.task, context)
    every_side = (*_common_sides(settings, source, context), *earlier.sides, *sides)
    sides = [*{side.flag: side for side in every_side}.values()]
    excluded = excluded_annotators(settings, context)
    trusted = read_side_table(
        settings.annotator_priors, "annotator_priors", ANNOTATOR_PRIORS, settings, context
    )
    unmet = gate(settings, context)
    engine = context.runtime.engine_for(input_bytes(source, sides))
    shuffled = shuffle(engine, source, sides, excluded, settings.partitions)
    with ExitStack() as on_failure:
        try:
            with context.phase("read"):
                survey = shuffled.survey()
            input_checks.check_survey(survey, source, settings.max_rejected)
            codec, spelling_warnings = _codec(survey, settings, earlier_classes or earlier.classes)
            vocabulary = Vocabulary(survey.annotators.sort(), survey.slices.sort(), codec)
            names = Names.of(codec.classes, _positive(settings, codec), source.types)
            shape = Shape(
                settings.task, len(survey.annotators), len(codec.classes), len(survey.slices)
            )
            check(shape)
            priors = build_priors(settings, trusted, vocabulary, names.positive)
            with context.phase("pack"):
                crowd = shuffled.pack(survey, vocabulary, settings.repeats)
                on_failure.callback(crowd.release)
                crowd = _where_it_runs_best(crowd, context)
        finally:
            shuffled.release()

        tally = crowd.tally
        matches = {side.flag: tally.matches[side.flag] for side in sides if side.must_match}
        matches |= _annotator_matches(settings, survey, excluded, trusted)
        input_checks.check_packed(crowd, source, matches)
        problem = Problem(
            **vars(shape),
            n_items=tally.n_items - tally.n_blank,
            n_labels=tally.n_labels,
            n_gold=tally.n_gold,
            n_overlapping=tally.n_overlapping,
            labels_by_annotator=tally.labels_by_annotator,
            labels_by_class=tally.labels_by_class,
            priors=priors,
            options=narrow(settings, FitOptions),
        )
        passes = BlockPasses(
            crowd.blocks,
            tally.n_labels,
            shape.n_annotators,
            context.progress,
            crowd.engine.parallelism,
            settings.annotator_partitions,
        )
        passes.monitor = monitor_for(settings, context, passes, vocabulary, priors)
        warnings = (
            *source.warnings,
            *unmet,
            *(warning for side in sides for warning in side.source.warnings),
            *spelling_warnings,
            *lookalike_warnings(vocabulary.annotators),
            *input_checks.warnings_about(matches),
            *earlier.warnings(vocabulary),
        )
        problem, handed_on = earlier.inform(problem, crowd)
        matches |= earlier.matches(vocabulary)
        yield Loaded(source, crowd, problem, passes, names, matches, warnings, handed_on)
        on_failure.pop_all()


def open_side_table(
    source: TableSource, name: str, flag: str, settings: VoteOptions, context: Context
) -> Source:
    """Open an input by `schemas/inputs/<name>.toml`, also under the labels' column names."""
    columns = _column_names(settings)
    return open_table(source, contract(f"inputs/{name}"), context.spark, flag=flag, columns=columns)


def read_side_table(
    source: TableSource, name: str, flag: str, settings: VoteOptions, context: Context
) -> pa.Table | None:
    """The whole of a small `open_side_table`, if one was given."""
    if source is None:
        return None
    columns = _column_names(settings)
    return read_table(source, contract(f"inputs/{name}"), context.spark, flag=flag, columns=columns)


def excluded_annotators(settings: VoteOptions, context: Context) -> pa.Array:
    """The ids in `--exclude-annotators`."""
    table = read_side_table(
        settings.exclude_annotators, "excluded_annotators", _EXCLUDE, settings, context
    )
    ids = pa.array([], pa.string()) if table is None else as_array(table["annotator"])
    return ids.unique().drop_null()


def gold_contract(task: str, are_vectors: bool = False) -> str:
    """The name of the contract for a table of true labels."""
    if are_vectors:
        return "gold_vector"
    return f"gold_{task}" if task in ("continuous", "multilabel") else "gold"


def _column_names(settings: VoteOptions) -> dict[str, str | None]:
    return {
        "item": settings.item_column,
        "annotator": settings.annotator_column,
        "label": settings.label_column,
    }


def _common_sides(settings: LabelSettings, labels: Source, context: Context) -> Iterator[Side]:
    if settings.gold is not None:
        name = gold_contract(settings.task, labels.holds_vectors)
        yield Side(GOLD, open_side_table(settings.gold, name, GOLD, settings, context), attach_gold)
    if settings.item_priors is not None:
        table = open_side_table(settings.item_priors, "item_priors", ITEM_PRIORS, settings, context)
        yield Side(ITEM_PRIORS, table, attach_item_priors)


def _annotator_matches(
    settings: VoteOptions, survey: Survey, excluded: pa.Array, trusted: pa.Table | None
) -> dict[str, Match]:
    matches = {}
    if settings.exclude_annotators is not None:
        matches[_EXCLUDE] = Match(len(excluded), len(survey.excluded))
    if trusted is not None:
        is_known = positions_in(trusted["annotator"], survey.annotators) >= 0
        matches[ANNOTATOR_PRIORS] = Match(len(is_known), int(np.count_nonzero(is_known)))
    return matches


def _codec(
    survey: Survey, settings: VoteOptions, earlier: Sequence[str]
) -> tuple[Codec, Sequence[str]]:
    if settings.task != "continuous":
        classes = resolve_classes(survey.spellings, settings, earlier)
        if settings.task == "ordinal" and not (settings.classes or earlier):
            check_order(classes.names)
        if settings.task == "multilabel":
            return TagCodec(classes, settings.tag_separator), classes.warnings
        return ClassCodec(classes), classes.warnings
    if len(survey.vector_lengths) > 1:
        raise InputError(
            f"The labels are vectors of different lengths: {sorted(survey.vector_lengths)}.",
            "Give every label the same number of values.",
        )
    return NumberCodec(min(survey.vector_lengths, default=None)), ()


def _positive(settings: VoteOptions, codec: Codec) -> int | None:
    classes, named = codec.classes, settings.positive_class
    if named is None:
        return 1 if len(classes) == 2 and settings.task != "multilabel" else None
    if settings.task == "multilabel":
        raise InputError("--task multilabel has no --positive-class.", "Leave it out.")
    if len(classes) != 2:
        raise InputError(
            f"--positive-class needs exactly two classes, and there are {len(classes)}.",
            "Leave it out, or declare both classes with --classes.",
        )
    indices, status = codec.encode(pa.array([named]))
    if status.any():
        raise InputError(
            f"--positive-class {named!r} is not a class.", f"Give {classes[0]} or {classes[1]}."
        )
    return int(indices[0])


def _where_it_runs_best(crowd: Crowd, context: Context) -> Crowd:
    """A source of unknown size may turn out small enough to iterate on the driver."""
    stays = isinstance(crowd.engine, LocalEngine) or not isinstance(
        context.runtime.engine_for(crowd.tally.n_bytes), LocalEngine
    )
    return crowd if stays else crowd.on_driver()
