import runpy
import sys

import pytest

from crowdspark.commands.catalog import COMMANDS
from tests.support.paths import ROOT

INTERACTIVE = {"explain"}


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - INTERACTIVE))
def test_each_batch_command_has_a_job(command, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["job.py", "--help"])
    with pytest.raises(SystemExit):
        runpy.run_path(str(ROOT / "jobs" / f"{command}.py"), run_name="__main__")
    assert f"usage: crowdspark {command} " in capsys.readouterr().out
