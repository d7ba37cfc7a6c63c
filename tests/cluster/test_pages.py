"""The pages in a real browser."""

import subprocess
import time

import pytest

import gpuscale
from tests.helpers import GPUSCALE, HOSTILE, JOBS, STORED_RUN
from tests.unit.test_explain import ROWS, bokeh_2, columns


def test_every_page_opens_offline_wide_and_narrow(browser, tmp_path, hostile_run):
    (tmp_path / "dask.html").write_text(bokeh_2(columns([(HOSTILE, "a", 0, 1), *ROWS[1:]])))
    extras = [
        gpuscale.plan(STORED_RUN, price=1),
        gpuscale.autoscale(service_time="9s", startup="1m", rate=0.2, duration="20m"),
    ]
    pages = {
        hostile_run.including(*extras): 6,
        gpuscale.explain("dask.html"): 1,
        gpuscale.compare(hostile_run, STORED_RUN, force=True): 1,
    }
    for result, charts in pages.items():
        result.save(path := tmp_path / "page.html")
        for width in (1280, 380):
            browser.set_viewport_size({"width": width, "height": 800})
            browser.goto(path.as_uri())
            browser.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
            assert browser.locator(".bk-Figure").count() == charts
            assert browser.locator("img").count() == 0
            browser.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    hostile_run.save(path)
    browser.goto(path.as_uri())
    assert "lost to scheduling" in browser.locator(".lead").inner_text()
    assert browser.get_by_text("Next:").bounding_box()["y"] < 800


def test_the_live_page_follows_a_change(browser):
    with gpuscale.live(f"{JOBS}:even", device="cpu", dashboard="127.0.0.1:0") as session:
        browser.goto(session.wait().link.replace("/gpuscale", "/status"))
        browser.get_by_role("link", name="Gpuscale").click()
        browser.get_by_role("cell", name="workers=1 shuffle=p2p").wait_for()
        with pytest.raises(gpuscale.InputError, match="Did you mean 'seconds'"):
            session.set(second=1)
        session.set(workers=2, seconds=0.02).wait(2)
        browser.get_by_role("cell", name="workers=2 shuffle=p2p seconds=0.02").wait_for()
        assert session.latest.workers == 2
        assert "TypeError" in session.set(seconds="x").wait().tried[-1].error
        browser.goto("about:blank")


@pytest.mark.dask
def test_live_takes_changes_from_the_terminal():
    from urllib.request import urlopen

    command = [*GPUSCALE, "live", "--workload", f"{JOBS}:even", "--device", "cpu", "--workers", "2"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        try:
            link = next(line for line in process.stderr if "Dashboard" in line).split()[-1]
            assert b'href="gpuscale"' in urlopen(link.replace("/gpuscale", "/status")).read()
            for typed in ("self=1", "seconds=soon", "workers=", "=", "tasks=[", "workers=1000"):
                process.stdin.write(f"{typed}\n")
                assert next(line for line in process.stderr if "Not changed" in line)
            process.stdin.write("workers = 1\n")
            assert next(line for line in process.stderr if "workers=1" in line and "Round" in line)
            time.sleep(0.1)
            out, _ = process.communicate("quit\n", timeout=30)
        finally:
            process.kill()
    assert process.returncode == 0 and "Settings tried" in out
