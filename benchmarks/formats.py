"""The 10M-label benchmark from Parquet, and from the same labels as CSV and JSON Lines."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks import harness

FORMATS = ("Parquet", "CSV", "CSV, all quoted", "CSV, gzip", "JSON Lines")


def saved_as(name: str, labels: Path) -> Path:
    """One file in the given format, made on first use."""
    path = labels.parent.with_name(f"{labels.parent.name} as {name}")
    if name == "Parquet" or path.exists():
        return labels if name == "Parquet" else path
    table, draft = pq.read_table(labels), path.with_name("draft")
    with pa.output_stream(draft, compression="gzip" if "gzip" in name else None) as file:
        if name == "JSON Lines":
            for batch in table.to_batches(100_000):
                file.write("".join(f"{json.dumps(row)}\n" for row in batch.to_pylist()).encode())
        else:
            quoting = "all_valid" if "quoted" in name else "none"
            csv.write_csv(table, file, csv.WriteOptions(quoting_style=quoting))
    return Path(shutil.move(draft, path))


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--engines", nargs="+", default=["local", "spark"])
    parser.add_argument("--beside", nargs="+", choices=FORMATS[1:], default=FORMATS[1:])
    arguments = parser.parse_args()
    labels, rows = harness.ten_million(arguments.scale) / "labels", []
    for engine in arguments.engines:
        seconds = {}
        for name in ("Parquet", *arguments.beside):
            cost, record = harness.crowdspark(
                "aggregate",
                harness.WORK / "formats",
                labels=saved_as(name, labels),
                engine=engine,
                model="dawid-skene",
                max_iter=20,
                tol=0,
            )
            seconds[name] = cost.seconds
            ratio = cost.seconds / seconds["Parquet"]
            figures = (f"{cost.seconds:.1f}", f"{ratio:.2f}", f"{cost.peak_gb:.1f}")
            rows.append((engine, name, f"{record['labels_used']:,}", *figures))
    harness.print_table(("engine", "input", "labels", "seconds", "to Parquet", "peak GB"), rows)


if __name__ == "__main__":
    main()
