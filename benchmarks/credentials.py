"""How many made-up credentials gpuscale's patterns find, and other detectors, if they are on PATH.

python -m benchmarks.credentials
"""

import base64
import random
import re
import shutil
import string
import subprocess
import tempfile
from pathlib import Path

from gpuscale.privacy.source_secrets import redact_source

DETECTORS = {
    "detect-secrets": "scan --all-files --no-verify .",
    "kingfisher": "scan . --no-validate --no-update-check --confidence low --format jsonl",
}
PASSWORD = "Summer2024xyz"
TYPED = """\
PASSWORD = "X"
PW = "X"
password: str = "X"
secret = b"X"
user, passwd = "me", "X"
dsn = "host=db user=me password=X"
odbc = "DRIVER={d};SERVER=db;UID=me;PWD=X;"
url = "postgresql://me:X@db/rows"
url = "postgresql://me:p@ss/X@db/rows"
options = {"key": "id", "secret": "X"}
options = dict(auth=("me", "X"))
headers = {"Api-Key": "X"}
os.environ.setdefault("DB_PASSWORD", "X")
os.environ.get("MY_TOKEN", "X")
parser.add_argument("--password", default="X")
login("me", "X")
run("mysql -u me -pX")
run("curl -u me:X host")
run("CREATE USER me WITH PASSWORD 'X'")
run("SET s3_secret_access_key='X'")
pair = ("fs.s3a.secret.key", "X")"""


def issued() -> list[str]:
    """In the forms of sixteen services' keys."""
    draw = random.Random(1)

    def some(count: int, letters: str = string.ascii_letters + string.digits) -> str:
        return "".join(draw.choice(letters) for _ in range(count))

    digits = "0123456789abcdef"
    return [
        f"sk_live_{some(24)}",
        f"SG.{some(22)}.{some(43)}",
        f"dapi{some(32, digits)}",
        f"npm_{some(36)}",
        f"{some(10, '123456789')}:AA{some(33)}",
        base64.b64encode(draw.randbytes(64)).decode(),
        f"{some(32, digits)}-us12",
        f"dop_v1_{some(64, digits)}",
        f"shpat_{some(32, digits)}",
        f"SK{some(32, digits)}",
        base64.b64encode(draw.randbytes(30)).decode(),
        some(40, digits),
        f"sk-ant-api03-{some(93)}AA",
        f"glsa_{some(32)}_{some(8, digits)}",
        f"hvs.{some(90)}",
        f"nvapi-{some(64)}",
    ]


def found(lines: list[tuple[str, str]]) -> dict[str, int]:
    """`lines` are of source, each with the secret in it."""
    counts = {"gpuscale": sum(secret not in redact_source(line) for line, secret in lines)}
    with tempfile.TemporaryDirectory() as folder:
        for number, (line, _) in enumerate(lines):
            Path(folder, f"line{number}.py").write_text(f"{line}\n")
        for name in filter(shutil.which, DETECTORS):
            command = [name, *DETECTORS[name].split()]
            said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
            counts[name] = len(set(re.findall(r"line\d+\.py", said)))
    return counts


if __name__ == "__main__":
    typed = [(line.replace("X", PASSWORD), PASSWORD) for line in TYPED.split("\n")]
    keys = [(f'fetch("{key}")', max(re.findall(r"[^\W_]+", key), key=len)) for key in issued()]
    for name, lines in (("passwords", typed), ("keys", keys)):
        print(f"Of {len(lines)} {name}: {found(lines)}")
