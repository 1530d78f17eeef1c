"""`source.corrections`, from the table's text to the next run's findings."""

import csv

import numpy as np
import pytest

from anlle import InputError
from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.store.store import Store
from anlle.tasks.decisions.applying import Decided
from anlle.tasks.decisions.keeping import Keeping
from anlle.tasks.display.text import as_spreadsheet_text
from anlle.tasks.results.corrections import corrections_of
from anlle.tasks.results.label_slots import label_slots
from anlle.tasks.sources.scanner import Scanner
from support.album import IMAGES, LABELS
from support.workspace import computed

HOSTILE = [
    "=cmd.png",
    "-1+2.png",
    " lead.png",
    'a,"b";c.png',
    "line\nbreak.png",
    "'q.png",
    "猫.png",
]


@pytest.fixture
def read(tmp_path):
    """Eight samples, labelled 007 and Cat in turn, under a table with this text."""
    ids = ["a/1.png", "a/2.png", "b/1.png", "0042", "x", "y", "z", "w"]
    np.savez(tmp_path / "d.npz", samples=IMAGES[:8], labels=["007", "Cat"] * 4, ids=ids)

    def read(text):
        (tmp_path / "c.csv").write_bytes(text.encode())
        return read_with(tmp_path / "d.npz", tmp_path / "c.csv")

    return read


def read_with(source, table):
    config = load_config(str(source), {"source.corrections": table})
    with (store := Store(table.parent / "store")).writing():
        decider = Decided(Keeping(store, config.name, config.source))
        scan, _ = Scanner(config, store, Budget(), decider=decider).read(lambda *_: None)
    return dict(zip(scan["ids"][:].tolist(), scan["labels"][:].tolist(), strict=True)), scan.attrs


@pytest.mark.parametrize(
    "text",
    [
        "id,label,exclude\na/1.png,Cat,\na/2.png,007,\n0042,,true\n",
        "\ufeffID;Label;Exclude\r\na/1.png;cat;FALSE\r\n;;\r\na/2.png;7;\r\n42;;WAHR\r\n",
        "Mine\n\nexclude\tlabel\tfile\tnote\n\tCat\ta\\1.png\tok\n0\t007\ta/2.png\nx\t\t0042",
        "id,label,exclude\na/1.png,Cat\na/1.png,Cat,no\na/2.png,007,\n0042,,1\n0042,,\nx,,\n",
    ],
)
def test_a_table_means_the_same_however_it_was_saved(read, text):
    labels, told = read(text)
    assert list(labels.items())[:4] == [
        ("a/1.png", "Cat"),
        ("a/2.png", "007"),
        ("b/1.png", "007"),
        ("x", "007"),
    ]
    assert told["warnings"] == []
    assert "2 labels changed and 1 input left out" in told["read_as"]


def test_unknown_ids_are_listed_and_never_taken_for_a_namesake(read):
    labels, told = read("id,label,exclude\n2.png,,true\ngone.png,Cat,\n")
    assert len(labels) == 8
    assert told["warnings"] == [
        "The corrections have 2 ids that name no input: '2.png', 'gone.png'."
    ]
    assert len(read("id,label,exclude\n")[0]) == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\nx,Cat\ny,Cat\nx,dog", "'x': its label is 'Cat' in line 2, and 'dog' in line 4"),
        ("id,exclude\nx,true\nx,false", "its exclude is True in line 2, and False in line 3"),
        ("id,exclude\nx,maybe", "line 2 of .* exclude is 'maybe'"),
        ("x,Cat,\n", "needs the header"),
        ("", "needs the header"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_hostile_names_and_labels_come_back_as_they_were(album, tmp_path):
    for number, name in enumerate(HOSTILE):
        album.put(name, IMAGES[300 + number])
    with (table := tmp_path / "c.csv").open("w", newline="", encoding="utf-8-sig") as file:
        rows = [[as_spreadsheet_text(name), as_spreadsheet_text("=1+1"), ""] for name in HOSTILE]
        csv.writer(file).writerows([["id", "label", "exclude"], *rows])
    labels, _ = read_with(album.path, table)
    assert {labels[name] for name in HOSTILE} == {"=1+1"}


@pytest.mark.slow
def test_the_next_run_applies_them_and_flags_no_confirmed_label(workspace, album):
    wrong = [album.put(f"{(LABELS[i] + 5) % 10}/w{i}.png", IMAGES[i]) for i in (300, 301)]
    table, files = (
        workspace.folder / "c.csv",
        {name: (album.path / name).read_bytes() for name in album.names},
    )
    settings = {"embedding__dims": [2], "source__corrections": table, "source__max_missing": 0.01}
    with pytest.raises(InputError, match="no table of corrections"):
        workspace.run(album.path, **settings)

    def flagged(text):
        table.write_text(f"id,label,exclude\n{text}")
        record = workspace.run(album.path, **settings)
        return record, set(workspace.open().findings().query("is_mislabel").id) & set(wrong)

    assert flagged("")[1] == set(wrong)
    slots = label_slots(workspace.open())
    rows = f"{wrong[0]},{LABELS[300]},\n{wrong[1]},{wrong[1][0]},\n"
    record, still = flagged(rows)
    assert (still, record.changes["relabelled"]) == (set(), 1)
    assert computed(record) == {"catalog", "evaluate", "suggest", "findings", "map_accuracy"}

    zeros = [name for name in album.names if name.startswith("0/") and name not in wrong]
    record, _ = flagged(rows + "".join(f"{name},,true\n" for name in zeros))
    assert (record.n_samples, record.alerts) == (302 - len(zeros), [])
    assert len(corrections_of(workspace.open())) == 2 + len(zeros)
    assert label_slots(workspace.open()).items() <= slots.items()
    assert files == {name: (album.path / name).read_bytes() for name in album.names}
    assert workspace.anlle("findings", "-o", table).status == 2


@pytest.mark.slow
def test_a_label_keeps_its_slot_when_others_come_and_go(workspace):
    def slots(*names):
        workspace.run(workspace.save(IMAGES[:30], np.resize(names, 30)), embedding__dims=[2])
        return label_slots(workspace.open())

    assert slots("b", "d") == {"b": 0, "d": 1}
    assert slots("a", "b", "c", "d") == {"b": 0, "d": 1, "a": 2, "c": 3}
    assert slots("c", "d", "e") == {"d": 1, "c": 3, "e": 4}
    assert slots("b", "c", "d", "e") == {"b": 0, "d": 1, "c": 3, "e": 4}
