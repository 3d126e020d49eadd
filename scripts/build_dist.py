"""Builds what spark-submit needs: the wheel, a `--py-files` zip and a packed environment."""

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The libraries are a plain folder, so the archive works wherever it is unpacked. They go last on
# PYTHONPATH, after the pyspark and the --py-files that Spark puts there.
LAUNCHER = """#!/bin/sh
libraries=$(cd "$(dirname "$0")/../lib" && pwd)
export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}$libraries"
exec "${{CROWDSPARK_PYTHON:-python{version}}}" "$@"
"""


def uv(*arguments: str | Path) -> None:
    command = [ROOT / "scripts" / "uv", "--quiet", *arguments]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def build_package(output: Path, scratch: Path) -> None:
    """Workers cannot import from a `.whl`, but can from the same file named `.zip`."""
    uv("build", "--wheel", "--out-dir", scratch)
    (wheel,) = scratch.glob("*.whl")
    shutil.copy(wheel, output)
    shutil.copy(wheel, output / "crowdspark.zip")


def pack_environment(output: Path, scratch: Path, version: str, platform: str | None) -> None:
    """Pack the locked libraries, less pyspark, which has to be the cluster's own."""
    requirements, folder = scratch / "requirements.txt", scratch / "environment"
    uv(
        *("export", "--frozen", "--no-default-groups", "--no-emit-project"),
        *("--prune", "pyspark", "--output-file", requirements),
    )
    uv(
        *("pip", "install", "--no-deps", "--no-compile-bytecode", "--requirements", requirements),
        *("--target", folder / "lib", "--python-version", version),
        *(("--python-platform", platform) if platform else ()),
    )
    launcher = folder / "bin" / "python"
    launcher.parent.mkdir()
    launcher.write_text(LAUNCHER.format(version=version))
    launcher.chmod(0o755)
    with tarfile.open(output / "environment.tar.gz", "w:gz", compresslevel=1) as archive:
        for entry in sorted(folder.iterdir()):
            archive.add(entry, entry.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    parser.add_argument(
        "--python-version",
        default=f"{sys.version_info.major}.{sys.version_info.minor}",
        help="the cluster's Python (default: %(default)s)",
    )
    parser.add_argument(
        "--platform",
        help="the cluster's platform, such as x86_64-manylinux_2_28 (default: this machine's)",
    )
    arguments = parser.parse_args()
    output = arguments.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        build_package(output, Path(scratch))
        pack_environment(output, Path(scratch), arguments.python_version, arguments.platform)
    shutil.copytree(
        ROOT / "jobs", output / "jobs", ignore=shutil.ignore_patterns("__*"), dirs_exist_ok=True
    )
    print(f"Built the wheel, crowdspark.zip, environment.tar.gz and jobs/ in {output}")


if __name__ == "__main__":
    main()
