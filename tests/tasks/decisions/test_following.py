"""Decisions stay with their images, and of two on one image the later stands."""

import os
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import AnlleError
from anlle.store.store import Store
from anlle.tasks.decisions.applying import Decided
from anlle.tasks.decisions.keeping import Keeping
from anlle.tasks.sources.scanner import Scanner
from support.album import IMAGES, Album
from support.workspace import flip_a_bit

HEADER = "id,label,exclude,dismiss,decided_at\n"


class Desk:
    """Twelve images a/0.png ... b/11.png, one finished run, and quick looks at later scans."""

    def __init__(self, workspace, **settings):
        self.workspace, self.album = workspace, Album(workspace.folder / "album")
        for n in range(12):
            self.album.put(f"{'ab'[n // 6]}/{n}.png", IMAGES[n])
        self.run(**settings)

    def run(self, **settings):
        return self.workspace.run(self.album.path, stages__targets="map", **settings)

    def write(self, rows, name="given.csv", header=HEADER):
        (path := self.workspace.folder / name).write_text(header + rows)
        return path

    def correct(self, rows, name="given.csv", header=HEADER):
        return self.workspace.anlle("correct", self.write(rows, name, header), "--json").json

    def labels(self, **settings):
        """What a run would now read."""
        config = load_config(str(self.album.path), {f"source.{k}": v for k, v in settings.items()})
        with (store := Store(self.workspace.store)).writing():
            decider = Decided(Keeping(store, config.name, config.source))
            scan, _ = Scanner(config, store, Budget(), decider=decider).read(lambda *_: None)
        self.told = " ".join([scan.attrs["read_as"], *scan.attrs["warnings"]])
        return dict(zip(scan["ids"][:].tolist(), scan["labels"][:].tolist(), strict=True))

    def effects(self, **settings):
        """The files whose label is not their folder's, with None for those that are left out."""
        labels = self.labels(**settings)
        found = {name: labels.get(name) for name in self.album.names}
        return {name: label for name, label in found.items() if label != name.split("/")[-2]}


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


@pytest.mark.parametrize("by_hand", [False, True])
def test_they_follow_a_renumbering_a_new_split_and_another_reading(desk, by_hand):
    rows, settings = "a/0.png,b\na/1.png,,true\n", {}
    if by_hand:
        desk.labels(**(settings := {"corrections": desk.write(rows)}))
    else:
        desk.correct(rows)
    for n in reversed(range(6)):
        desk.album.move(f"a/{n}.png", f"a/{n + 1}.png")
    assert desk.effects(**settings) == {"a/1.png": "b", "a/2.png": None}
    for number, name in enumerate(desk.album.names):
        desk.album.move(name, "away")
        (desk.album.path / (part := ("train", "test")[number % 2])).mkdir(exist_ok=True)
        desk.album.move("away", f"{part}/{name}")
    assert desk.effects(size=6, **settings) == {"train/a/1.png": "b", "test/a/2.png": None}


def test_a_new_image_under_an_old_name_is_untouched(desk):
    desk.labels(corrections=(table := desk.write("a/0.png,b\nlater.png,b\n")))
    desk.album.put("a/0.png", IMAGES[50])
    assert desk.effects(corrections=table) == {}
    assert "1 decision not applied, such as that on a/0.png" in desk.told
    desk.album.put("later.png", IMAGES[51])
    assert desk.labels(corrections=table)["later.png"] == "b"
    desk.album.move("later.png", "a/moved.png")
    assert desk.effects(corrections=table) == {"a/moved.png": "b"}


def test_a_later_copy_of_an_excluded_image_is_named_and_left_out(desk):
    desk.correct("a/0.png,,true\n")
    desk.album.put("b/again.png", IMAGES[0])
    assert desk.effects() == {"a/0.png": None, "b/again.png": None}
    assert "b/again.png, which is identical to a/0.png" in desk.told


def test_the_one_that_was_kept_of_identical_files_stays(desk):
    for name in ("b/twin.png", "b/triplet.png"):
        desk.album.put(name, IMAGES[0])
    desk.run()
    table = Path(desk.correct("b/twin.png,,true\nb/triplet.png,,true\n")["path"])
    for old, new in (("a/0", "a/90"), ("b/twin", "b/91"), ("b/triplet", "b/92")):
        desk.album.move(f"{old}.png", f"{new}.png")
    assert desk.effects() == {"b/91.png": None, "b/92.png": None}
    desk.album.remove("b/91.png")
    desk.album.remove("b/92.png")
    assert desk.effects() == {}
    # The table says as much by itself, as on another machine.
    alone = shutil.copy(table, desk.workspace.folder / "alone.csv")
    shutil.rmtree(desk.workspace.store)
    assert desk.effects(corrections=alone) == {}


def test_a_table_that_was_named_once_goes_on_applying(desk):
    desk.correct("a/2.png,,true\n")
    table = desk.write("a/0.png,b\na/1.png,b\n", "once.csv")
    expected = {"a/0.png": "b", "a/1.png": "b", "a/2.png": None}
    assert desk.effects(corrections=table) == desk.effects() == expected
    desk.write("a/0.png,c\n", "once.csv")
    assert desk.effects(corrections=table) == {"a/0.png": "c", "a/2.png": None}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0, 1, 2)])
def test_the_later_decision_wins_in_any_order_and_others_are_not_undone(desk, order):
    saves = [
        "a/0.png,x,,,2026-01-01T10:00:00Z\na/1.png,,true,,2026-01-01T10:00:00Z\n",
        "a/0.png,y,,,2026-01-02T10:00:00Z\na/1.png,,,,2026-01-02T10:00:00Z\n",
        "a/0.png,,,outliers,2026-01-03T10:00:00Z\n",
    ]
    for number in order:
        table = desk.correct(saves[number], f"{number}.csv")["path"]
    assert desk.effects() == {"a/0.png": "y"}
    [row] = pd.read_csv(table).to_dict("records")
    assert (row["dismiss"], row["decided_at"]) == ("outliers", "2026-01-03T10:00:00.000Z")


def test_merging_twice_changes_nothing_even_after_another_decision(desk):
    table = Path(desk.correct("a/0.png,x\n")["path"])
    before = table.read_bytes()
    assert (desk.correct("a/0.png,x\n")["changed"], table.read_bytes()) == ([], before)
    desk.correct("a/0.png,y\n", "other.csv")
    assert [each["id"] for each in desk.correct("a/0.png,x\na/1.png,x\n")["changed"]] == ["a/1.png"]
    stale = desk.write("a/0.png,z\n", "stale.csv")
    os.utime(stale, (time.time() - 60,) * 2)
    assert "not taken, since a later decision" in desk.workspace.anlle("correct", stale).out
    assert desk.effects() == {"a/0.png": "y", "a/1.png": "x"}


def test_an_edited_copy_of_a_saved_row_is_a_new_decision_and_the_original_no_longer(desk):
    saved = "a/0.png,x,,,2026-01-01T10:00:00.000Z\n"
    desk.correct(saved)
    desk.correct(saved.replace(",x,", ",y,"))
    desk.correct(saved)
    assert desk.effects() == {"a/0.png": "y"}


def test_a_reports_download_in_place_of_the_table_drops_nothing(desk):
    desk.labels(corrections=(table := desk.write("a/0.png,x\n")))
    desk.write("a/1.png,y,2026-01-01T10:00Z,now\n", header="id,label,decided_at,saved_at\n")
    assert desk.effects(corrections=table) == {"a/0.png": "x", "a/1.png": "y"}


def test_the_named_table_gets_the_merge_and_keeps_the_users_own_columns(workspace):
    (table := workspace.folder / "mine.csv").write_text("id;label;by\na/0.png;x;'=me\n")
    desk = Desk(workspace, source__corrections=table)
    assert desk.correct("a/1.png,true,=blurred\n", header="id,exclude,reason\n")["path"] == str(
        table
    )
    rows = pd.read_csv(table, keep_default_na=False)
    assert (rows.by.tolist(), rows.reason.tolist()) == (["'=me", ""], ["", "'=blurred"])
    # As a spreadsheet might save it.
    rows["exclude"] = rows.exclude.map({"": "FALSCH", "true": "WAHR"})
    rows["decided_at"] = pd.to_datetime(rows.decided_at).dt.strftime("%d.%m.%Y %H:%M")
    rows.to_csv(table, sep=";", index=False, lineterminator="\r\n")
    assert desk.effects(corrections=table) == {"a/0.png": "x", "a/1.png": None}


def test_of_a_table_of_findings_only_the_changed_labels_count(desk):
    desk.workspace.run(desk.album.path, stages__targets="findings")
    desk.workspace.anlle("findings", "-o", "findings.csv")
    rows = pd.read_csv(path := desk.workspace.folder / "findings.csv")
    rows.assign(label=["b", *rows.label[1:]]).to_csv(path, index=False)
    assert desk.workspace.anlle("correct", path, "--json").json["n_decisions"] == 1
    record = desk.run(source__corrections=path)
    assert len(desk.workspace.open(record).stage("catalog").attrs["corrections"]) == 1
    assert "would lose its other content" in desk.workspace.anlle("correct").err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a/1.png,x\na/0.png,,,blurry\n", "line 3 of .* has 'blurry'"),
        ("a/0.png,y,,,01/02/2026\n", "no date or could be two"),
    ],
)
def test_a_faulty_table_changes_nothing(desk, rows, message):
    desk.correct("a/0.png,x\n")
    before, refused = desk.workspace.snapshot(), desk.workspace.anlle("correct", desk.write(rows))
    assert (refused.status, desk.workspace.snapshot()) == (2, before)
    assert pd.Series([refused.err]).str.contains(message).all()


def test_gc_keeps_them_and_damage_is_never_silent(desk):
    table = Path(desk.correct("a/0.png,x\n")["path"])
    desk.run(retention__keep=1)
    assert desk.workspace.anlle("gc", "--keep", "1").status == 0
    assert desk.effects() == {"a/0.png": "x"}
    flip_a_bit(ledger := table.with_suffix(".json"))
    assert f"decisions: {ledger}" in desk.workspace.anlle("verify").out
    with pytest.raises(AnlleError, match="restore it"):
        desk.run()
    ledger.unlink()
    assert desk.effects() == {"a/0.png": "x"}


def move(desk, name):
    desk.album = Album(desk.album.path.rename(desk.workspace.folder / name))


def test_they_follow_a_folder_that_is_moved_and_moved_back(desk):
    table = Path(desk.correct("a/0.png,x\na/1.png,,true\na/2.png,y\n")["path"])
    desk.run()
    table.write_text(table.read_text().replace(",y,", ",z,"))
    move(desk, "moved")
    assert not [each for each in desk.run().warnings if "anlle correct" in each]
    assert desk.effects() == {"a/0.png": "x", "a/1.png": None, "a/2.png": "z"}
    assert desk.correct("a/1.png,w,false\na/2.png,v\nb/6.png,,true\n")["n_decisions"] == 4
    expected = {"a/0.png": "x", "a/1.png": "w", "a/2.png": "v", "b/6.png": None}
    for name in ("moved", "album", "third", "moved"):
        move(desk, name)
        assert desk.effects() == expected


@pytest.mark.parametrize("other", ["copy", "other labels", "other images"])
def test_another_collection_is_told_of_them_until_it_has_them(desk, other):
    desk.correct("a/0.png,,true\n")
    if other == "copy":
        desk.album = Album(shutil.copytree(desk.album.path, desk.workspace.folder / "copy"))
    else:
        move(desk, "moved")
    if other == "other labels":
        (desk.album.path / "b").rename(desk.album.path / "c")
    for n in range(5, 12) if other == "other images" else ():
        desk.album.put(f"{'ab'[n // 6]}/{n}.png", IMAGES[50 + n])
    desk.run()
    assert desk.effects() == {}
    desk.correct("a/0.png,x\n")
    [warning] = [each for each in desk.run().warnings if "anlle correct" in each]
    assert desk.workspace.anlle("correct", warning.partition("anlle correct ")[2]).status == 0
    assert desk.effects() == {"a/0.png": None}
    assert "anlle correct /" not in desk.told


def test_a_named_config_adopts_nothing(desk):
    desk.run(name="one")
    desk.correct("a/0.png,,true\n")
    move(desk, "moved")
    for settings in ({"name": "two"}, {}):
        assert "a/0.png" in desk.workspace.open(desk.run(**settings)).ids.tolist()


def test_an_edited_row_stays_with_the_image_that_it_first_met(desk):
    desk.labels(corrections=(table := desk.write("a/0.png,x\n")))
    desk.album.move("a/0.png", "a/moved.png")
    desk.album.move("a/1.png", "a/0.png")
    desk.write("a/0.png,y\n")
    assert desk.effects(corrections=table) == {"a/moved.png": "y"}


def test_a_table_written_anew_means_the_image_that_replaced_the_earlier(desk):
    desk.correct("a/0.png,x\n")
    desk.album.put("a/0.png", IMAGES[50])
    desk.run()
    assert desk.workspace.anlle("correct", "given.csv", "--json").json["changed"] == []
    desk.correct("a/0.png,x\n")
    assert desk.effects() == {"a/0.png": "x"}


def test_slips_in_a_table_are_named(desk):
    told = desk.correct("a/0.png,bb\n")
    assert told["new_labels"] == ["bb"]
    slip = desk.write("a/0.png,,true\n", header="id,label,exlude\n")
    assert "If you mean exclude" in desk.workspace.anlle("correct", slip).err
    text = (table := Path(told["path"])).read_text()
    table.write_text(text + text.splitlines()[1].replace("a/0.png", "a/1.png"))
    assert "the hash is that of a/0.png" in desk.workspace.anlle("correct").err
