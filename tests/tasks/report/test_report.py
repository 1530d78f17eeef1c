"""What the report finds, and where it is written. The page itself is in test_page_*.py."""

import json
import shlex
import subprocess
import sys
from base64 import b64decode
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import random_array

from anlle.lle_ops.neighbors.largest_weights import LargestWeights
from anlle.tasks.output.summary import summary_text
from anlle.tasks.report import page
from anlle.tasks.report.thumbnails import draw_thumbnails
from support.data import digits


def test_the_strongest_neighbours_are_those_of_each_row(monkeypatch):
    monkeypatch.setattr("anlle.lle_ops.neighbors.largest_weights._BLOCK_VALUES", 50)
    rng = np.random.default_rng(0)
    matrix = random_array((30, 30), density=0.12, rng=rng, data_sampler=rng.normal).tocsr()
    rows = np.append(rng.permutation(30), [3, 4])

    strongest = LargestWeights.of(matrix, rows, 4)

    for row, samples, weights in zip(rows, strongest.samples, strongest.weights, strict=True):
        dense = matrix.toarray()[row]
        expected = np.argsort(-np.abs(dense))[: min(4, np.count_nonzero(dense))]
        assert rows[samples[samples >= 0]].tolist() == expected.tolist()
        assert weights[samples >= 0].tolist() == dense[expected].tolist()


def test_thumbnails_keep_to_their_room_and_their_places():
    colours = np.random.default_rng(0).integers(256, size=(900, 1, 1, 3), dtype=np.uint8)
    run = SimpleNamespace(images=lambda rows: np.tile(colours[rows], (1, 100, 75, 1)))
    rows = np.arange(900)[::-1]

    every = draw_thumbnails(run, rows, room=10**7)
    some = draw_thumbnails(run, rows, room=sum(map(len, every.sprites[:3])) - 1)

    cells = some.cells
    assert (cells.height, cells.width) == (80, 60)
    assert (every.count, some.count, len(some.sprites)) == (900, 2 * cells.per_sprite, 2)
    sheet = Image.open(BytesIO(b64decode(some.sprites[1].partition(",")[2])))
    shown = sheet.getpixel((2 * cells.step_x, cells.step_y))
    wanted = colours[rows[cells.per_sprite + cells.columns + 2], 0, 0]
    assert shown == pytest.approx(wanted.tolist(), abs=4)


@pytest.mark.slow
def test_the_summary_ends_with_a_command_that_leaves_the_store_alone(workspace):
    record = workspace.run(digits(40)[0])
    before = workspace.snapshot()

    command = shlex.split(summary_text(record).splitlines()[-1].partition(": anlle ")[2])
    written = workspace.anlle(*command, "--json").json

    size = (workspace.folder / "report.html").stat().st_size
    assert written == {"run": record.run, "path": "report.html", "bytes": size}
    assert workspace.snapshot() == before
    for wrong, message in [
        (["-o", "report.csv"], "must end in .html"),
        (["-o", "r.html", "--fold", 2], "fold must be between 1 and 1"),
        ([record.name[:-1], "-o", "r.html"], "Did you mean"),
    ]:
        refused = workspace.anlle("report", *wrong)
        assert (refused.status, message in refused.err) == (2, True)


def test_an_unfinished_run_has_no_report(workspace):
    def fail(label, *_):
        if label == "distances":
            raise MemoryError

    with pytest.raises(MemoryError):
        workspace.run(digits(40)[0], fail)

    refused = workspace.anlle("report", "-o", "report.html")
    assert refused.status == 2
    assert "anlle inspect" in refused.err
    assert workspace.anlle("export", "-o", "ids.csv").status == 2


@pytest.mark.slow
def test_the_report_says_why_a_target_is_missing_if_it_failed(workspace):
    def fail(label, *_):
        if label == "weights":
            raise MemoryError("no room for <W>")

    with pytest.raises(MemoryError):
        workspace.run(digits(40)[0], fail)

    assert "failed:</b> no room for &lt;W&gt;" in page.render(workspace.open())


@pytest.mark.slow
def test_the_output_folder_gets_the_report_and_an_idle_tick_draws_nothing(workspace):
    report = workspace.folder / "out/report.html"
    source = workspace.save(*digits(40))
    record = workspace.run(source, output__dir=report.parent)
    assert summary_text(record).endswith(f"Open the report: {report.as_uri()}")
    first = report.stat()

    tick = ["-m", "anlle", "run", source, "--direct", "--set", f"output.dir={report.parent}"]
    command = [sys.executable, "-X", "importtime", *tick]
    done = subprocess.run(command, cwd=workspace.folder, capture_output=True, text=True, check=True)

    assert done.stdout.endswith(f"{report.as_uri()}\n")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not loaded & {"anlle.tasks.report", "plotly", "jinja2", "matplotlib"}
    assert report.stat().st_mtime_ns == first.st_mtime_ns

    later = workspace.run(workspace.save(*digits(41)), output__dir=report.parent)
    assert f"anlle run {later.run}" in report.read_text()
    assert f"anlle report {record.run}" in summary_text(record)


@pytest.mark.slow
def test_a_report_that_fails_does_not_lose_the_export(workspace, monkeypatch, caplog):
    out = workspace.folder / "out"
    workspace.run(digits(40)[0], output__dir=out)
    monkeypatch.setattr(page, "get_plotlyjs", lambda: 1 / 0)

    record = workspace.run(digits(41)[0], output__dir=out)
    workspace.run(digits(41)[0], output__dir=out)

    status = json.loads((out / "status.json").read_text())
    assert (status["state"], status["run"]) == ("finished", record.run)
    assert "ZeroDivisionError" in status["report_error"]
    assert len(np.load(out / "embedding.npz")["ids"]) == 41
    assert not (out / "report.html").exists()
    assert caplog.text.count("the report failed") == 1
    assert "anlle report" in summary_text(record).splitlines()[-1]
