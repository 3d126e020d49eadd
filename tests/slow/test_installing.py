"""The package works away from the checkout, with only the dependencies that it declares."""

import shutil
import sys

import pytest

from tests.slow.processes import run, variables
from tests.support.paths import ROOT

UV = ROOT / "scripts" / "uv"


@pytest.fixture
def wheel(dist):
    (wheel,) = dist.glob("*.whl")
    return wheel


@pytest.fixture
def git_url():
    return f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).stdout.strip()}"


@pytest.mark.parametrize(("origin", "engine"), [("wheel", "spark"), ("git_url", "local")])
def test_an_installed_copy_aggregates_and_validates(request, tmp_path, origin, engine):
    prefix, locked = tmp_path / "venv", tmp_path / "locked.txt"
    run(UV, "export", "--frozen", "--no-emit-project", "--no-hashes", "-o", locked, cwd=ROOT)
    run(UV, "venv", "--python", sys.executable, prefix, cwd=tmp_path)
    install = ("pip", "install", "--python", prefix, "--constraints", locked)
    run(UV, *install, request.getfixturevalue(origin), cwd=tmp_path)
    shutil.copy(ROOT / "examples" / "reviews" / "labels.csv", tmp_path)

    def crowdspark(*arguments):
        command = (prefix / "bin" / "crowdspark", *arguments, "--labels", "labels.csv")
        return run(*command, cwd=tmp_path, env=variables(prefix))

    assert "600 items" in crowdspark("aggregate", "--output", "run", "--engine", engine).stdout
    crowdspark("validate", "--output", "checks", "--engine", "local")
    assert any((tmp_path / "checks").rglob("*.html"))
