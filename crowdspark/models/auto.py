"""The default: confusion matrices where there are labels enough to fill them, else one coin."""

from dataclasses import replace

from crowdspark.models.dawid_skene import DAWID_SKENE
from crowdspark.models.fitted import Fit
from crowdspark.models.one_coin import ONE_COIN
from crowdspark.models.passes import Passes
from crowdspark.models.problem import Problem


def _fit(passes: Passes, problem: Problem) -> Fit:
    n_cells = problem.n_annotators * problem.n_classes**2
    chosen = DAWID_SKENE if problem.n_labels >= n_cells else ONE_COIN
    reason = f"{problem.n_labels:,} labels for {n_cells:,} confusion cells"
    return replace(chosen.fit(passes, problem), choice={"model": chosen.name, "reason": reason})


AUTO = replace(ONE_COIN, name="auto", fit=_fit, restore=None)
