"""Alerts as events, and the manual's automation, against a real server and a real receiver."""

import json
import re
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from prefect.automations import Automation
from prefect.settings import temporary_settings

from anlle.flows.events import emit_alerts
from anlle.flows.launch import run_flow
from anlle.flows.server.connection import connected
from anlle.store.records import Alert, RunRecord
from anlle.tasks.output.folder import OutputFolder
from support.data import digits
from support.serving import eventually

pytestmark = pytest.mark.xdist_group("prefect")

PAGE = Path(__file__).parents[2] / "docs" / "schedules.md"
LABEL = '{{ 6 * 7 }} "{% raw %}'


@pytest.fixture
def received(prefect_url, tmp_path, monkeypatch):
    """What the manual's automation posts."""
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    example = re.search(
        r"```python\n(from prefect.automations .*?)```", PAGE.read_text(), re.DOTALL
    )
    with HTTPServer(("127.0.0.1", 0), Receiver) as server, connected(prefect_url):
        Thread(target=server.serve_forever, daemon=True).start()
        exec(example[1].replace(":8000", f":{server.server_port}"), {})
        yield posts
        Automation.read(name="anlle-alerts").delete()
        server.shutdown()


def record_with(*alerts):
    return RunRecord(run="r", name="n", started=datetime.now(UTC), config={}, alerts=list(alerts))


def test_the_automation_posts_each_alert_once_and_as_text(received, workspace, monkeypatch):
    images, codes = digits(102)
    labels = [*codes[:100].astype(str), LABEL, "another"]

    def run(n, **settings):
        return run_flow(str(workspace.save(images[:n], labels[:n])), settings, workspace.store)

    workspace.run(workspace.save(images[:100], labels[:100]))
    record = run(101)
    (alert,) = record.alerts
    assert LABEL in alert.message
    told = {"name": record.name, "run": record.run, "n_ids": 1, **alert.model_dump()}
    assert eventually(lambda: received) == [told]
    assert run(101).alerts == []

    # The run is recorded before its export fails, so this is the alert's only chance.
    monkeypatch.setattr(OutputFolder, "publish", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(102, **{"output.dir": "out"})
    eventually(lambda: received[1:])
    assert [post["ids"] for post in received] == [["100"], ["101"]]


def test_an_alert_of_any_size_fits_an_event(received):
    ids = ["\x01" * 5_000] * 2_000
    emit_alerts(record_with(Alert(kind="mass_removal", message="m" * 2_000_000, ids=ids)))
    (post,) = eventually(lambda: received)
    assert (post["n_ids"], len(post["ids"])) == (2_000, 100)


def test_an_event_that_prefect_refuses_is_only_logged(prefect_url, caplog):
    with connected(prefect_url), temporary_settings({"server.events.maximum_size_bytes": 10}):
        emit_alerts(record_with(Alert(kind="new_class", message="m")))
    assert "The alert new_class was not sent" in caplog.text
