"""Stored source keeps its lines, and loses its secrets."""

import pytest

from gpuscale.store.secrets import redact
from gpuscale.store.source_secrets import redact_quoted, redact_source

SECRET = "made-up-7f3a9c1e5b2d"


@pytest.mark.parametrize(
    "text",
    [
        'PASSWORD = "X"',
        "db_password: str = 'X'",
        'user, pwd = "é", "X"',
        'self.api_key = b"X"',
        'os.environ["AWS_SECRET_ACCESS_KEY"] = "X"',
        'token = os.environ.get("GITHUB", "X")',
        'value = os.getenv("MY_TOKEN", "X")',
        "options = {'key': 'X', 'anon': False}",
        'connect(host="é", password=f"X{suffix}")',
        'connect(auth=("me", "X"))',
        'def connect(host, token="X"): pass',
        'parser.add_argument("-p", "--password", default="X")',
        'login("me", "X")',
        'url = "postgresql://me:X@host/db"',
        'url = "https://host/file?sig=X"',
        'text = "Server=a;Password=X"',
        'head = {"h": "Bearer X"}',
        "x = 1  # password: X",
        'secret = """\nX\n"""',
        'secret = (\n    "a"\n    "X"\n)',
    ],
)
def test_a_secret_goes_and_the_lines_stay_where_they_were(text):
    source = f"before()\n{text.replace('X', SECRET)}\nafter()\n"
    kept = redact_source(source)
    assert SECRET not in kept and kept.count("\n") == source.count("\n")
    assert kept.startswith("before()\n") and kept.endswith("\nafter()\n")


def test_ordinary_code_is_unchanged():
    source = (
        'tokens = df["text"].map(tokenize)  # Count them.\n'
        'password = os.environ["PASSWORD"]\n'
        'key = "user_id"\n'
        'df.groupby("author").token.sum().rename("é")\n'
    )
    assert redact_source(source) == source


def test_source_that_cannot_be_parsed_is_not_kept():
    assert redact_source(f"login({SECRET!r}") == ""


def test_a_traceback_loses_the_secrets_of_the_lines_that_it_quotes():
    line = f'login("me", "{SECRET}")'
    assert SECRET not in redact_quoted(f"in main\n    {line}\nKeyError", f"if x:\n  {line}\n")


def test_the_value_of_a_secret_flag_goes():
    assert redact(["--token", SECRET, "--rows", "5"]) == ["--token", "<redacted>", "--rows", "5"]
