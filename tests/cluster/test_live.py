"""`live`, in Dask's dashboard, through a pipe and at a terminal."""

import re
import signal
import subprocess
import time
from urllib.request import urlopen

import pytest

import gpuscale
from tests.helpers import GPUSCALE, JOBS

pytestmark = pytest.mark.slow

LIVE = [*GPUSCALE, "live", "--workload", f"{JOBS}:even", "--device", "cpu", "--workers", "2"]


def test_the_page_shows_what_a_change_won_and_outlasts_a_new_cluster(browser):
    with gpuscale.live(f"{JOBS}:even", device="cpu", dashboard="127.0.0.1:0", timeout=5) as session:
        browser.goto(session.wait(2).link.replace("/gpuscale", "/status"))
        browser.get_by_role("link", name="Gpuscale").click()
        browser.get_by_role("cell", name="workers=1 shuffle=p2p", exact=True).wait_for()
        shares = browser.locator(".track").first.evaluate(
            "track => [...track.querySelectorAll('.segment')].map(s => parseFloat(s.style.width))"
        )
        assert sum(shares) == pytest.approx(100, abs=0.1)  # Of a round well under a second.
        with pytest.raises(gpuscale.InputError, match="Did you mean 'seconds'"):
            session.set(second=1)
        first, second = session.set(workers=2, seconds=0.02).wait(2).tried
        assert second.won_seconds == first.seconds - second.seconds
        assert second.against == first.settings and session.latest.workers == 2
        browser.get_by_role(
            "cell", name="workers=2 shuffle=p2p seconds=0.02", exact=True
        ).wait_for()
        browser.locator("figure.chart", has_text=re.compile(r"(won|lost) \d")).wait_for()
        session.set(workers=1).wait().set(workers=2).wait()  # Back to an earlier setting.
        assert session.set(seconds=0.01).wait().tried[-1].against == second.settings
        row = browser.get_by_role("row").filter(has_text="seconds=0.01")
        row.get_by_text(re.compile(r"s against workers=2 shuffle=p2p seconds=0.02$")).wait_for()
        assert "TypeError" in session.set(seconds="x").wait().tried[-1].error
        assert not session.ended and browser.get_by_text("No connection").count() == 0
        browser.expected_errors.append("WebSocket|[Cc]onnect|CONNECTION|404")
        link = session.link
        assert "timeout" in session.set(seconds=600).wait().tried[-1].error
        browser.get_by_role("cell", name="seconds=600").wait_for()
        assert session.link == link and browser.get_by_text("No connection").count() == 0
    browser.get_by_text("or is over").wait_for()
    assert session.ended
    browser.goto("about:blank")


def test_ctrl_c_shows_what_was_tried_and_offers_no_resume():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(LIVE, text=True, **pipes) as process:
        try:
            next(line for line in process.stderr if "Round" in line)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and "Settings tried" in out
    assert err.endswith("Interrupted.\n") and "resume" not in err


def test_changes_come_through_a_pipe_and_every_suggestion_works():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(LIVE, text=True, bufsize=1, **pipes) as process:

        def answer(typed):
            process.stdin.write(f"{typed}\n")
            return next(line for line in process.stderr if re.match("Changed|Not changed", line))

        try:
            link = next(line for line in process.stderr if "Dashboard" in line).split()[-1]
            assert b'href="gpuscale"' in urlopen(link.replace("/gpuscale", "/status")).read()
            for typed in ("self=1", "seconds=soon", "workers=", "=", "tasks=[", "workers=1000"):
                assert answer(typed).startswith("Not changed")
            suggested = set(re.findall(r"\w+=\w+", answer("faster") + answer("threads=2")))
            assert len(suggested) == 2
            assert all(answer(each).startswith("Changed") for each in suggested)
            assert "workers=1" in answer("workers = 1")
            assert next(line for line in process.stderr if "workers=1" in line and "Round" in line)
            time.sleep(0.1)
            out, _ = process.communicate("quit\n", timeout=30)
        finally:
            process.kill()
    assert process.returncode == 0 and "Settings tried" in out


def test_rounds_do_not_disturb_what_is_being_typed(monkeypatch):
    import pexpect
    import pyte

    monkeypatch.setenv("TERM", "xterm")
    screen = pyte.Screen(120, 60)
    stream = pyte.Stream(screen)
    child = pexpect.spawn(LIVE[0], LIVE[1:], dimensions=(60, 120), encoding="utf-8")
    screen.write_process_input = child.send
    deadline = time.monotonic() + 120

    def read():
        assert time.monotonic() < deadline, "\n".join(screen.display)
        stream.feed(child.read_nonblocking(10_000, timeout=90))

    def shown(pattern):
        while not (found := re.search(pattern, "\n".join(screen.display), re.MULTILINE)):
            read()
        return found

    try:
        shown("^gpuscale> ")
        child.send("work")
        before = int(shown(r"Round (\d+):")[1])
        while int(shown(r"Round (\d+):")[1]) < before + 3:
            read()
        shown("^gpuscale> work *$")
        child.send("ers=1\r")
        shown(r"^gpuscale> workers=1 *$(?s:.*)^Changed(?s:.*)That (won|lost) .* against workers=2")
        child.send("quit\r")
        child.expect("Settings tried", timeout=90)
        child.expect(pexpect.EOF, timeout=90)
    finally:
        child.close(force=True)
    assert child.exitstatus == 0
