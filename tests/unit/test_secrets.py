"""Which names and forms give a secret away, and what becomes of it."""

import pytest

from gpuscale import InputError
from gpuscale.core.files.places import cache_dir
from gpuscale.core.spec import Spec
from gpuscale.privacy.fingerprints import fingerprint, same
from gpuscale.privacy.hidden import require_secrets, without_secrets
from gpuscale.privacy.secret_names import holds_secret
from gpuscale.privacy.secrets import Secrets, redact
from gpuscale.privacy.trace_secrets import redact_trace
from tests.paper import Paper

SECRET = "Zq7-made-up-41x9K"
NAMES = """password db_password PGPASSWORD pwd pw db_pass passphrase token HF_TOKEN accessToken authtoken
api_key apiKey x-api-key client_secret credentials Authorization auth sas key OPENAI_KEY"""


@pytest.mark.parametrize(
    "name",
    NAMES.split(),
)
def test_names_of_secrets(name):
    assert holds_secret(name, SECRET)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, SECRET) for name in ("tokenizer", "author", "secretary", "passes", "PWD", "keys")),
        *((name, 5000) for name in ("max_tokens", "token_limit", "first_pass", "pad_token_id")),
        ("eos_token", "</s>"),
        ("password_file", "/run/secrets/db"),
        ("token", "anon"),
        ("use_auth", True),
        ("key", "customer_account_number"),
        ("key", "2026/05/01/orders.parquet"),
    ],
)
def test_ordinary_params_are_kept(name, value):
    assert redact({name: value}) == {name: value}


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:X@host/db",
        "postgresql://me:a/b+X@host/db",
        "redis://:p@X@host:6379",
        "mysql://me:1234/X@db.example.org/x",
        "https://X@github.com/a/b",
        "abfs://box@account/file?sv=1&sig=X",
        "jdbc:oracle:thin:me/X@host:1521/db",
        "me:X@db.example.org:5432/x",
        "Server=a;Pwd=X;Database=b",
        "{'user': 'me', 'password': 'X and more'}",
        '{\\"api_key\\": \\"X\\"}',
        "Authorization: Basic X",
        "connect(auth=('me', 'X'))",
        "Command '['psql', '--password', 'X']' failed",
        "run --token X --rows 5",
    ],
)
def test_secrets_in_text(text):
    assert "made-up" not in redact(text.replace("X", SECRET))


@pytest.mark.parametrize(
    "text",
    [
        "tcp://127.0.0.1:8786",
        "s3://bucket/a@b",
        "http://host:8080/data@v2/file",
        "mailto:someone@example.org icons/logo@2x.png actions/checkout@v4.1",
        "KeyError: 'token'",
        'File "auth.py", line 3; auth.py:12',
        "tokenizer=bert max_tokens=512 token=None",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "text", ["svc/Summer24@sales", "me:Summer24@localhost:/in", "--key Summer24"]
)
def test_short_logins_and_keys(text):
    assert "Summer" not in redact(text)


def test_a_known_secret_goes_however_it_is_spelled():
    secrets = Secrets({"pwd": "a b/é\\c'd9"}, ["--token", "abcd"], {"pin": 90817263})
    text = "a b/é\\c'd9 a%20b%2F%C3%A9%5Cc%27d9 a b/\\u00e9\\\\c'd9 abcd 90817263 abcdef"
    assert secrets.redact(text) == "<redacted> " * 5 + "abcdef"


def test_a_secret_that_dask_cuts_in_two_for_a_groups_name():
    paper = Paper(1, 1)
    paper.task(0, 0, 1, group="get-horse-battery")
    trace = redact_trace(
        paper.trace, Secrets({"env": [{"name": "TOKEN", "value": "horse-battery-0"}]})
    )
    assert trace["tasks"][["key", "group"]].to_numpy().tolist() == [["<redacted>"] * 2]


def test_a_stored_config_hides_values_and_still_tells_them_apart():
    def stored(secret):
        cluster = {"class": "a.B", "options": {"env": [f"export AWS_SECRET_ACCESS_KEY={secret}"]}}
        data, arguments = f"ftp://me:{secret}@host/x", ["--password", secret]
        return without_secrets(Spec(cluster=cluster, data=data, script_args=arguments))

    (spec, one), (other_spec, other) = stored(SECRET), stored(SECRET + "2")
    assert spec == other_spec and "made-up" not in spec.model_dump_json()
    assert list(one) == ["script_args", "data", "cluster.options.env"] and one == stored(SECRET)[1]
    assert all(one[key] != other[key] for key in one)
    with pytest.raises(InputError, match="--set data=VALUE"):
        require_secrets(spec)


def test_a_fingerprint_confirms_no_guess_without_this_users_key(monkeypatch, tmp_path):
    mine, code = fingerprint("summer2024"), fingerprint("digest", "outline")
    assert same(mine, fingerprint("summer2024")) and same(mine, fingerprint("winter")) is False
    assert same("f" * 64, fingerprint("f" * 64, "outline")) and same("0a1b2", mine) is None
    assert (cache_dir() / "fingerprint.key").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("GPUSCALE_CACHE", str(tmp_path / "theirs"))
    guess = fingerprint("summer2024")
    assert guess.split(":")[2] != mine.split(":")[2] and same(guess, mine) is None
    assert same(code, fingerprint("digest", "other outline")) is False
