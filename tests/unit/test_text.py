import pytest

from gpuscale.core.files.text import decode

HEADER = "\tGPU0\tGPU1\tCPU Affinity"
ROWS = "\nGPU0\t X \tNV1\t0-7\nGPU1\tNV1\t X \t0-7\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("padding", ["", " "], ids=["as is", "one byte longer"])
@pytest.mark.parametrize(
    ("saved", "plain"),
    [
        (f"\x1b[4m{HEADER}\x1b[0m", HEADER),
        (f"\x1b[01;32mjosé@host\x1b(B\x1b[m:~$\n{HEADER}", f"josé@host:~$\n{HEADER}"),
        (f"\x1b[?2004h\x1b]0;me@host: ~\x07$ \x1b[K\n{HEADER}", f"$ \n{HEADER}"),
    ],
    ids=["underlined", "coloured prompt", "recorded terminal"],
)
def test_terminal_codes_do_not_change_the_encoding(saved, plain, padding, encoding):
    rest = ROWS.expandtabs() + padding
    assert decode((saved + rest).encode(encoding)) == plain + rest
