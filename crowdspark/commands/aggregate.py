"""`crowdspark aggregate`: true labels and annotator quality from votes."""

from dataclasses import dataclass
from functools import partial

from crowdspark.commands.context import Context, output_of
from crowdspark.commands.costs import build_costs, read_costs
from crowdspark.commands.fit_run import fit_run
from crowdspark.commands.loading import LabelSettings, loading
from crowdspark.models import registry
from crowdspark.options.declare import TableSource, changed, choice, option, source
from crowdspark.options.modelling import PriorOptions
from crowdspark.options.running import OutputOptions
from crowdspark.outputs.run import Run
from crowdspark.outputs.summary import describe_fit


@dataclass(frozen=True, kw_only=True)
class ModelSettings(LabelSettings, OutputOptions):
    """The model"""

    model: str = option(
        f"one of {', '.join(registry.MODELS)}",
        choice(*registry.MODELS),
        default="auto",
        metavar="NAME",
    )


@dataclass(frozen=True, kw_only=True)
class Settings(ModelSettings):
    """Choosing a label"""

    costs: TableSource = option(
        "a table of true_label, label, cost: choose each item's label of least expected cost",
        source,
        metavar="SRC",
    )


def run(settings: Settings, context: Context) -> Run:
    """Fit the model. Nothing is written."""
    spec = registry.MODELS[settings.model]
    registry.check_options(spec, settings.task, changed(settings, PriorOptions))
    context.check_output(settings)
    cost_table = read_costs(settings.costs, settings.task, context)
    with loading(settings, context, partial(registry.check_shape, spec)) as loaded:
        costs = build_costs(cost_table, loaded.crowd.vocabulary.codec)
        with context.phase("fit"):
            fit = registry.fit(spec, loaded.passes, loaded.problem)
        return fit_run("aggregate", settings, loaded, fit, context, costs)


def execute(settings: Settings, context: Context) -> str:
    """Fit the model and write the run."""
    output_of(settings)
    result = run(settings, context)
    try:
        return describe_fit(context.write(result, settings))
    finally:
        result.release()
