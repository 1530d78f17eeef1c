"""A folder of images under `anlle serve`, through idle ticks, new images, a crash and pruning."""

import csv
import json
import re
import signal

import numpy as np
import pytest
from PIL import Image

from anlle.store.store import Store
from support.serving import Terminal, eventually, free_port, is_running

PHOTOS = """
source.path = "photos"
embedding.dims = [2]
output.dir = "out"
schedule.interval = "2s"
"""


def drop_images(folder, numbers):
    for number in numbers:
        pixels = np.random.default_rng(number).integers(256, size=(8, 8), dtype=np.uint8)
        Image.fromarray(pixels).save(draft := folder / "draft.png")
        (label := folder / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        draft.rename(label / f"{number}.png")


def exported(folder):
    """The numbers of the images in the export, once a run has finished."""
    status = folder / "out" / "status.json"
    if not status.exists() or json.loads(status.read_text())["state"] != "finished":
        return None
    with (folder / "out" / "embedding.csv").open(encoding="utf-8-sig") as file:
        return sorted(int(re.search(r"\d+", row["id"])[0]) for row in csv.DictReader(file))


def ask(serve, path, **body):
    with serve.api() as api:
        return api.post(path, json=body).raise_for_status().json()


def flow_runs(serve, state):
    runs = ask(serve, "flow_runs/filter", flow_runs={"state": {"type": {"any_": [state]}}})
    return {run["id"] for run in runs}


def remains(serve, runs):
    """What the server's database holds of these flow runs."""
    among = {"any_": list(runs)}
    by_run = {"flow_run_id": among}
    return {
        "flow_runs": ask(serve, "flow_runs/count", flow_runs={"id": among}),
        "task_runs": ask(serve, "task_runs/count", task_runs=by_run),
        "artifacts": ask(serve, "artifacts/count", artifacts=by_run),
        "logs": ask(serve, "logs/filter", logs=by_run),
    }


def wait_for_results(serve, count):
    """A failing tick ends the wait, which would otherwise last while the schedule does."""
    eventually(lambda: serve.output.count("- Results") >= count or "Failed(" in serve.output)
    assert "Failed(" not in serve.output, serve.output


@pytest.mark.server
def test_a_scheduled_folder_stays_current_through_a_crash(tmp_path):
    (tmp_path / "photos.toml").write_text(PHOTOS)
    drop_images(tmp_path, range(30))
    store = Store(tmp_path / "anlle-store")
    daily = "PREFECT_SERVER_SERVICES_DB_VACUUM_ORPHAN_CLEANUP_LOOP_SECONDS"
    terminal = Terminal(tmp_path, {"PREFECT_HOME": str(tmp_path / "prefect"), daily: "2"})

    with terminal.serving("photos.toml", "--port", str(free_port())) as serve:
        assert "photos runs now, then every 2 seconds" in serve.output
        wait_for_results(serve, 1)
        assert exported(tmp_path) == list(range(30))
        records, artifacts = store.runs.ids(), ask(serve, "artifacts/count")

        with store.writing():
            (tmp_path / "photos/a/0.png").touch()  # Read again, yet no change.
        serve.wait_for("Nothing has changed")
        assert (store.runs.ids(), ask(serve, "artifacts/count")) == (records, artifacts)

        with store.writing():  # So that no tick sees half of them.
            drop_images(tmp_path, range(30, 35))
        wait_for_results(serve, 2)
        assert exported(tmp_path) == list(range(35))
        assert len(store.runs.ids()) == 2

        with store.writing():  # So that the next tick is under way for as long as we like.
            seen = len(serve.output)
            eventually(lambda: "Waiting for another process" in serve.output[seen:])
            (dead,) = flow_runs(serve, "RUNNING")
            started = serve.descendants()
            serve.server().kill()
            serve.stop(signal.SIGKILL)
            eventually(lambda: not any(map(is_running, started)))

    drop_images(tmp_path, [35])
    with terminal.serving("photos.toml", "--port", str(free_port()), "--keep-runs", "1") as serve:
        old = flow_runs(serve, "COMPLETED")
        assert all(remains(serve, old).values())
        assert flow_runs(serve, "CRASHED") == {dead}
        wait_for_results(serve, 1)
        assert exported(tmp_path) == list(range(36))
        eventually(lambda: flow_runs(serve, "SCHEDULED"))
        eventually(lambda: not any(remains(serve, old).values()))

        serve.server().kill()
        assert serve.wait() == 1

    assert "Error: The Prefect server was killed by signal 9" in serve.output
    assert not (tmp_path / "prefect.toml").exists()
