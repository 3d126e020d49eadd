import pandas as pd
import pyarrow as pa
import pytest

import crowdspark
from tests.support.crowds import simulate, votes

LABELS = simulate(n_items=40).labels


def test_tables_come_back_in_the_kind_and_the_types_that_were_given():
    assert isinstance(crowdspark.aggregate(LABELS).posteriors, pd.DataFrame)
    schema = pa.schema({"item": pa.int32(), "annotator": pa.int64(), "label": pa.int8()})
    result = crowdspark.aggregate(pa.Table.from_pandas(LABELS, schema))
    assert result.posteriors["item"].to_pylist() == list(range(40))
    assert result.posteriors.schema.types[:2] == [pa.int32(), pa.int8()]
    assert result.confusion.schema.types[:3] == [pa.int64(), pa.int8(), pa.int8()]


def test_boolean_labels_stay_boolean_and_true_is_positive():
    result = crowdspark.aggregate(votes(("x", "p", True), ("x", "q", True), ("y", "p", False)))
    assert result.classes["label"].tolist() == [False, True]
    assert result.run["positive_class"] == "true"


def test_an_output_holds_what_the_result_does(tmp_path, record_of):
    result = crowdspark.aggregate(LABELS, output=tmp_path)
    written = pd.read_parquet(tmp_path / "annotators").sort_values("annotator", ignore_index=True)
    pd.testing.assert_frame_equal(result.annotators, written)
    assert record_of(tmp_path) == result.run
    assert result.run["settings"]["labels"] == "<DataFrame>"


def test_a_result_prints_its_summary_and_names_its_tables():
    result = crowdspark.aggregate(LABELS)
    assert str(result).startswith("40 items labelled by 8 annotators")
    with pytest.raises(AttributeError, match="It has: posteriors, annotators"):
        _ = result.posterior


def test_the_summary_counts_the_iterations_of_both_stages_of_auto():
    result = crowdspark.aggregate(LABELS)
    first, second = result.run["iterations"], result.run["choice"]["dependent_iterations"]
    assert second > 0
    assert f"converged in {first + second} iterations" in str(result)


def test_a_misspelt_option_is_refused():
    with pytest.raises(crowdspark.InputError, match="max_iters"):
        crowdspark.aggregate(LABELS, max_iters=3)


def test_every_public_name_can_be_imported():
    assert all(getattr(crowdspark, name) is not None for name in crowdspark.__all__)
