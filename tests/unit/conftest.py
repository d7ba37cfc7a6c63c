import pytest


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    def refuse(*_):
        pytest.fail("This test starts a driver, so it belongs in tests/cluster.")

    monkeypatch.setattr("gpuscale.run.driver.process.Driver.__init__", refuse)
