"""What is refused before a session starts. tests/slow/ publishes to real warehouses."""

import pytest


@pytest.mark.parametrize(
    "target",
    [
        "jdbc:postgresql://127.0.0.1/db?user=me&password=hunter2",
        "jdbc:mysql://me:hunter2@127.0.0.1/db",
        "jdbc:sqlserver://127.0.0.1;PWD=hunter2",
        "jdbc:oracle:thin:me/hunter2@127.0.0.1",
        "postgresql://me:hunter2@127.0.0.1/db",
    ],
)
def test_a_password_in_the_target_is_refused_and_not_repeated(cli, tmp_path, target):
    refused = cli("publish", "--from", tmp_path, "--to", target)
    assert refused.status == 2
    assert "URL" in refused.stderr
    assert "hunter2" not in refused.stderr


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--run-id", "x'; DROP TABLE runs"),
        ("--table-prefix", 'a"b'),
        ("--logical-date", "yesterday"),
        ("--table-format", "orc"),
    ],
)
def test_bad_options_are_refused_by_name(cli, tmp_path, flag, value):
    refused = cli("publish", "--from", tmp_path, "--to", "jdbc:postgresql:db", flag, value)
    assert (refused.status, flag in refused.stderr) == (2, True)
