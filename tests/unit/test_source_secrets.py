"""Stored source keeps its lines, and loses its secrets."""

import ast

import pytest

from gpuscale.privacy.bare_source import bare_source, outline_of
from gpuscale.privacy.secrets import redact
from gpuscale.privacy.source_secrets import redact_quoted, redact_source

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
        "x = 1  # it was X",
        'odbc = "DRIVER={x};SERVER=db;UID=me;PWD=X;"',
        "run(\"CREATE USER me WITH PASSWORD 'X'\")",
        "run(\"alter user me identified by 'X'\")",
        'os.system("mysql -u me -pX")',
        'os.system("curl -u me:X host")',
        'run(["tool", "-p", "X"])',
        'pair = ("fs.s3a.secret.key", "X")',
        'connect("db", "me", "X")',
        'post("https://hooks.slack.com/services/T1/B2/X")',
        'post("https://discord.com/api/webhooks/1/X")',
        'secret = """\nX\n"""',
        'secret = (\n    "a"\n    "X"\n)',
    ],
)
def test_a_secret_goes_and_the_lines_stay_where_they_were(text):
    source = f"before()\n{text.replace('X', SECRET)}\nafter()\n"
    kept = redact_source(source)
    ast.parse(kept)
    assert SECRET not in kept and kept.count("\n") == source.count("\n")
    assert kept.startswith("before()\n") and kept.endswith("\nafter()\n")


def test_ordinary_code_is_unchanged():
    source = (
        'tokens = df["text"].map(tokenize)\n'
        'password = os.environ["PASSWORD"]\n'
        'key = "user_id"\n'
        'read("s3://bucket/2026/*.parquet", "256MiB").astype(kind, "datetime64[ns]")\n'
        'df[["region", "sales2026"]].query("x > 10 and y < 20")\n'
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
    assert redact(["-p", "summer2024", "-psummer2024"]) == ["-p", "<redacted>", "-p<redacted>"]
    assert redact(["--hook", "kX9fQ2mZt7Lp4Wc8Rv1Nb6Hs"]) == ["--hook", "<redacted>"]
    key = "dapi" + "0f3a" * 8
    assert key not in str(redact([key, f"--id={key}"])) + redact_source(f"fetch({key!r})")
    ordinary = [
        f"rows/{key}.parquet",
        "-p",
        "8786",
        "-p",
        "rows2026.csv",
        "-parallel",
        "ReadParquetPyarrowFS2",
    ]
    assert redact(ordinary) == ordinary


MARKED = '''\
"""MARK."""
def load(day, kind="MARK", *, raw=b"MARK") -> "MARK":  # MARK
    path = f"MARK/{day:MARK}/{names['MARK']}"
    with open("kept") as file:
        text = ("MARK"  # MARK
                "MARK")
    match kind:
        case "MARK" | {"MARK": 1}: pass
    return table.query(  # MARK
        "kept too"
    )
'''


def test_only_the_statements_that_are_named_keep_their_strings():
    bare = bare_source(redact_source(MARKED), {4, 9})
    assert "MARK" not in bare and bare.count("\n") == MARKED.count("\n")
    lines = bare.split("\n")
    assert '"kept"' in lines[3] and '"kept too"' in lines[9]
    assert {node.id for node in ast.walk(ast.parse(lines[2].strip())) if hasattr(node, "id")} == {
        "path",
        "day",
        "names",
    }
    ast.parse(bare)


def test_an_outline_follows_the_code_and_not_its_strings():
    outline = outline_of([MARKED])
    assert outline == outline_of([MARKED.replace("MARK", "other")])
    assert outline != outline_of([MARKED.replace("query", "eval")])
