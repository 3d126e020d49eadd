import pytest

import crowdspark


@pytest.fixture
def saved(tmp_path):
    """Aggregate some labels into a folder, beside a CSV file of them."""

    def run(labels, **options):
        folder = tmp_path / f"run-{len(list(tmp_path.iterdir()))}"
        labels.to_csv(folder.with_suffix(".csv"), index=False)
        options = {"model": "dawid-skene", "engine": "local"} | options
        return folder, crowdspark.aggregate(labels, output=folder, **options)

    return run


@pytest.fixture
def as_file(tmp_path):
    def write(table, name="truth.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write
