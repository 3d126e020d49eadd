"""Imports point one way, and models stay pure."""

import ast
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

PACKAGE = ROOT / "crowdspark"
LAYERS = [
    {"errors"},
    {"blocks", "contracts", "options", "storage"},
    {"models"},
    {"metrics", "simulation"},
    {"engine"},
    {"inputs"},
    {"packing"},
    {"outputs"},
    {"planning", "publishing", "recovery", "report", "validation"},
    {"steps"},
    {"commands"},
    {"api", "cli"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
FOLDERS = sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def nodes_of(folder):
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            yield path.name, node


def imports_of(folder):
    for file, node in nodes_of(folder):
        if isinstance(node, ast.Import):
            yield from ((file, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((file, [*node.module.split("."), alias.name]) for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_below(folder):
    upward = [
        (file, ".".join(parts))
        for file, parts in imports_of(folder)
        if parts[0] == "crowdspark"
        and parts[1] not in (folder, "__version__")
        and HEIGHT[parts[1]] >= HEIGHT[folder]
    ]
    assert upward == []


def test_models_import_no_spark_read_no_file_and_print_nothing():
    banned = {"pyspark", "py4j", "pandas", "pathlib", "os", "logging", "storage", "contracts"}
    assert [found for found in imports_of("models") if banned & set(found[1][:2])] == []
    calls = [
        (file, node.func.id)
        for file, node in nodes_of("models")
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("print", "open")
    ]
    assert calls == []


def test_the_local_engine_never_imports_spark(tmp_path):
    program = (
        "import sys; from crowdspark.cli.main import main; status = main(sys.argv[1:]);"
        "sys.exit(status or 'pyspark' in sys.modules)"
    )
    labels = ROOT / "examples" / "reviews" / "labels.csv"
    arguments = ["aggregate", "--engine", "local", "--labels", labels, "--output", tmp_path]
    done = subprocess.run([sys.executable, "-c", program, *arguments], cwd=ROOT, check=False)
    assert done.returncode == 0
