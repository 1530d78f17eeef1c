"""Alerts as events, and the manual's automation, against a real server and a real receiver."""

import json
import re
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from prefect.automations import Automation

from anlle.flows.events import sending_alerts
from anlle.flows.server.connection import connected
from anlle.store.records import Alert, RunRecord, Runs
from anlle.tasks.output.folder import OutputFolder
from support.data import digits
from support.flows import run_flow
from support.serving import eventually, free_port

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


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "runs")


def record(runs, *alerts, name="n"):
    run, now = runs.new_id(), datetime.now(UTC)
    runs.write(
        RunRecord(run=run, name=name, state="finished", started=now, config={}, alerts=alerts)
    )
    return run


def alert(message):
    return Alert(kind="new_class", message=message)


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

    # The run is recorded before its export fails, and the next would not raise the alert.
    monkeypatch.setattr(OutputFolder, "publish", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(102, **{"output.dir": "out"})
    eventually(lambda: received[1:])
    assert [post["ids"] for post in received] == [["100"], ["101"]]


def test_an_alert_of_any_size_fits_an_event(received, runs):
    ids = ["\x01" * 5_000] * 2_000
    with sending_alerts(runs, "n"):
        record(runs, Alert(kind="mass_removal", message="m" * 2_000_000, ids=ids))
    (post,) = eventually(lambda: received)
    assert (post["n_ids"], len(post["ids"])) == (2_000, 100)


def test_an_alert_that_was_not_sent_goes_with_the_next_run_once(received, runs, caplog):
    record(runs, alert("before any server"))
    with connected(f"http://127.0.0.1:{free_port()}/api"), sending_alerts(runs, "n"):
        unsent = record(runs, alert("first"), alert("second"))
    assert "will be sent by the next run" in caplog.text
    runs.file(unsent).unlink()  # As `retention.keep = 1` does.
    record(runs, alert("of a run with --direct, or a killed one"))
    record(runs, alert("of another config"), name="other")

    with sending_alerts(runs, "n"):
        pass
    eventually(lambda: received[2:])
    with sending_alerts(runs, "n"):
        record(runs, alert("last"))

    eventually(lambda: received[3:])
    told = sorted(post["message"] for post in received)
    assert told == ["first", "last", "of a run with --direct, or a killed one", "second"]


def test_an_event_whose_answer_was_lost_is_not_posted_again(client, runs, monkeypatch):
    request, posted = type(client).request, []

    def lose_the_answer(self, method, path, **options):
        answer = request(self, method, path, **options)
        if path == "/events":
            posted.append(options["json"][0]["id"])
            raise TimeoutError
        return answer

    monkeypatch.setattr(type(client), "request", lose_the_answer)
    with sending_alerts(runs, "n"):
        record(runs, alert("m"))
    known = {"filter": {"id": {"id": posted}}}
    eventually(lambda: client.request("POST", "/events/filter", json=known).json()["events"])

    with sending_alerts(runs, "n"):
        pass

    assert len(posted) == 1
