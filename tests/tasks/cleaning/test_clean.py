"""`anlle clean`: what it keeps, how it lays that out, and what it refuses to touch."""

import errno
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

from support.album import IMAGES, LABELS
from support.images import encoded, write_archive
from support.shots import shot

FINDINGS = {"stages__targets": "findings"}


def clean(workspace, *arguments, to="out"):
    return workspace.anlle("clean", "-o", to, *arguments, "--json").json


def images_in(folder):
    found = (each for each in folder.rglob("*") if each.suffix in (".png", ".jpg"))
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in found}


def table(path):
    return pd.read_csv(path, keep_default_na=False, dtype=str)


def decide(workspace, rows):
    (workspace.folder / "given.csv").write_text(f"id,label,exclude,reason\n{rows}")
    assert workspace.anlle("correct", "given.csv").status == 0


def test_it_applies_the_decisions_made_before_and_since_the_run(workspace, faulty):
    decide(workspace, "train/3/noise.png,,true,static\n")
    workspace.run(faulty.path, **FINDINGS)
    decide(workspace, "train/2/2.png,7\n2/12.png,7\n")
    source, store = images_in(faulty.path), workspace.snapshot()
    told = clean(workspace)
    assert (images_in(faulty.path), workspace.snapshot()) == (source, store)
    source["train/7/2.png"] = source.pop("train/2/2.png")
    del source["train/3/noise.png"]
    assert images_in(workspace.folder / "out") == source
    assert table(workspace.folder / "out/changes.csv").to_csv(index=False).splitlines() == [
        "id,action,from,to,reason,decided_by",
        "train/3/noise.png,excluded,3,,static,user",
        "train/2/2.png,relabelled,2,7,,user",
    ]
    assert told["unapplied"] == ["2/12.png"]
    assert (told["undecided"]["duplicates"], told["undecided"]["leaks"]) == (4, 2)
    decide(workspace, "train/3/noise.png,,false\n")
    assert "no longer excluded" in workspace.anlle("clean", "-o", "out").err


def test_accepting_all_settles_each_kind_in_its_own_way(workspace, faulty):
    assert clean(workspace, "--accept", "all", "--dry-run")["n_kept"] < 302
    out = workspace.folder / "out"
    assert not out.exists()
    assert set(clean(workspace, "--accept", "all", "--link")["undecided"].values()) == {0}
    kept = images_in(out)
    assert {"train/0/wrong.png", "test/0/0.png", "train/1/1.png"} <= kept.keys()
    assert not {"train/0/leak.png", "train/1/twin.png", "train/3/noise.png"} & kept.keys()
    assert (out / "test/0/0.png").resolve() == faulty.path / "test/0/0.png"
    assert set(table(out / "changes.csv").decided_by) == {"anlle"}
    again = workspace.run(out, **FINDINGS).findings
    assert (again["leaks"], again["duplicates"], again["mislabels"]) == (0, 0, 0)
    assert clean(workspace, faulty.path)["n_kept"] == 304


def test_of_checked_copies_the_sharp_and_large_one_stays(workspace):
    folder, picture = workspace.folder / "photos", Image.fromarray(shot(0)).resize((128, 128))
    folder.mkdir()
    for seed in range(1, 40):
        Image.fromarray(shot(seed)).resize((128, 128)).save(folder / f"{seed}.png")
    picture.resize((110, 110)).save(folder / "a small.png")
    picture.resize((200, 200)).filter(ImageFilter.GaussianBlur(2)).save(folder / "b soft.png")
    picture.save(folder / "c best.png")
    workspace.run(folder, features__model="pixels", source__size=128, **FINDINGS)
    assert set(workspace.open().findings().duplicate_kind) == {"", "copy"}
    clean(workspace, "--accept", "duplicates")
    assert set(table(workspace.folder / "out/changes.csv").id) == {"a small.png", "b soft.png"}


def test_rows_that_are_only_similar_stay_and_an_array_gives_a_list(workspace):
    values = IMAGES[:200].reshape(200, -1).astype(float)
    workspace.run(workspace.save(np.vstack([values, values[:1], values[1:2] + 0.1])), **FINDINGS)
    assert "ends in .csv or .parquet" in workspace.anlle("clean", "-o", "out").err
    for _ in range(2):
        told = clean(workspace, "--accept", "duplicates", to="keep.csv")
    kept = table(workspace.folder / "keep.csv")
    assert (list(kept)[:4], told["undecided"]["duplicates"]) == (["id", "path", "label", "part"], 2)
    assert set(map(str, range(202))) - set(kept.id) == {"200"}
    (workspace.folder / "keep.csv").write_text("mine")
    assert workspace.anlle("clean", "-o", "keep.csv").status == 2


@pytest.mark.parametrize("kind", ["a.zip", "a.tgz", "shards", "a.parquet"])
def test_files_come_out_of_any_container_byte_for_byte(workspace, kind):
    files = {f"{LABELS[n]}/{n}.png": encoded(IMAGES[n]) for n in range(40)}
    if kind == "a.parquet":
        frame = pd.DataFrame({"image": files.values(), "label": LABELS[:40]})
        frame.to_parquet(source := workspace.folder / kind)
    elif kind == "shards":
        (source := workspace.folder / kind).mkdir()
        write_archive(source / "0.tar", files)
    else:
        source = write_archive(workspace.folder / kind, files)
    workspace.run(source, **FINDINGS)
    clean(workspace)
    assert images_in(workspace.folder / "out") == files
    assert "--link needs" in workspace.anlle("clean", "-o", "out", "--link").err


def test_odd_labels_and_namesakes_get_safe_names_and_the_columns_go_along(workspace, album):
    odd = ["../x", "a/b", "a_b", "CON", "Cat", "cat", "changes.csv", ".", "=1", "é" * 300, ""]
    for number in range(2):
        album.put(f"{number}/same.png", IMAGES[400 + number])
    facts = pd.DataFrame({"file": album.names, "site": np.arange(302) % 3})
    facts["label"] = [
        "Cat" if name.endswith("same.png") else odd[at % len(odd)]
        for at, name in enumerate(facts.file)
    ]
    facts.to_parquet(labels := workspace.folder / "labels.parquet")
    workspace.run(album.path, source__labels=str(labels), **FINDINGS)
    clean(workspace, to="deep/out")
    out = workspace.folder / "deep/out"
    assert sorted(images_in(workspace.folder / "deep").values()) == sorted(
        images_in(album.path).values()
    )
    folders = {each.name for each in out.iterdir() if each.is_dir()}
    assert len({name.casefold() for name in folders}) == 10
    assert not [name for name in folders if name[0] == "." or name in ("CON", "changes.csv")]
    moved = table(out / "changes.csv").query("reason.str.contains('label')")
    assert {*moved["from"]} == {"../x", "a/b", "CON", "cat", "changes.csv", ".", "é" * 300}
    assert {*moved.to} | {"a_b", "Cat", "=1"} == folders
    metadata = pd.read_parquet(out / "metadata.parquet")
    assert sorted(zip(metadata.label.fillna(""), metadata.site, strict=True)) == sorted(
        zip(facts.label, facts.site, strict=True)
    )
    assert set(metadata.file_name) == images_in(out).keys()
    assert "site" in workspace.open(workspace.run(out, **FINDINGS)).findings()


def test_it_touches_nothing_that_it_did_not_write(workspace, faulty):
    (workspace.folder / "link").symlink_to(faulty.path)
    for place in ("album", "album/clean", "link/clean", "anlle-store/x", ".", "album/x.csv"):
        assert "Write elsewhere" in workspace.anlle("clean", "-o", place).err
    clean(workspace)
    for name in ("train/notes.txt", "test/0/0.png"):
        before = (file := workspace.folder / "out" / name).exists() and file.read_bytes()
        file.write_text("mine")
        refused = workspace.anlle("clean", "-o", "out")
        assert (refused.status, name in refused.err, file.read_text()) == (2, True, "mine")
        file.write_bytes(before) if before else file.unlink()
    (finders := workspace.folder / "out/train/.DS_Store").touch()
    assert clean(workspace, "--accept", "leaks")["n_kept"] == len(
        images_in(workspace.folder / "out")
    )
    assert finders.exists()


def test_a_changed_file_a_full_disk_or_a_kill_leaves_the_earlier_output_whole(
    workspace, faulty, monkeypatch
):
    clean(workspace)
    whole, listing = images_in(out := workspace.folder / "out"), set(workspace.folder.iterdir())

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr("anlle.tasks.cleaning.writing.write_table", fill_the_disk)
        assert workspace.anlle("clean", "-o", "out", "--accept", "all").status == 1
    # What a kill leaves between the two renames that swap the outputs.
    shutil.copytree(out, workspace.folder / ".out.anlle-new")
    out.rename(workspace.folder / ".out.anlle-old")
    faulty.put("train/2/2.png", IMAGES[500])
    refused = workspace.anlle("clean", "-o", "out", "--accept", "all")
    assert (refused.status, "train/2/2.png" in refused.err) == (2, True)
    assert (images_in(out), set(workspace.folder.iterdir())) == (whole, listing)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_split_is_even_keeps_groups_and_copies_whole_and_holds_still(workspace, seed):
    random, shares = np.random.default_rng(seed), {"train": 0.8, "val": 0.1, "test": 0.1}
    patient = random.choice(200, 3000, p=random.dirichlet(np.full(200, 3)))
    labels = np.where(random.random(3000) < 0.6, patient % 10, random.integers(10, size=3000))
    values = 3 * np.eye(10, 16)[labels] + random.normal(size=(3000, 16))
    values[1:40:2] = values[0:40:2] + 1e-4
    option = ("--split", ",".join(f"{name}={share}" for name, share in shares.items()))

    def split(rows, to):
        np.savez(workspace.folder / "d.npz", X=values[rows], y=labels[rows], ids=rows + 10_000)
        pd.DataFrame({"id": rows + 10_000, "patient": patient[rows]}).to_csv(facts, index=False)
        settings = {"source__metadata": str(facts), "source__group_column": "patient"}
        workspace.run(workspace.folder / "d.npz", **settings, **FINDINGS)
        clean(workspace, *option, to=to)
        return table(workspace.folder / to).set_index("id")

    facts = workspace.folder / "facts.csv"
    before = split(
        np.flatnonzero((np.arange(3000) < 40) | (patient < 150) & (np.arange(3000) < 2700)), "a.csv"
    )
    for to in ("a.csv", "b.csv"):
        after = split(np.arange(3000), to)
        assert after.part[before.index].equals(before.part)
        assert after.groupby("patient").part.nunique().max() == 1
        assert after.part[0:40:2].tolist() == after.part[1:40:2].tolist()
        assert after.part.value_counts(normalize=True).to_dict() == pytest.approx(shares, abs=0.02)
        by_class = pd.crosstab(after.label, after.part, normalize="index")
        assert (by_class - pd.Series(shares)).abs().max(axis=None) < 0.07


@pytest.mark.parametrize(
    "shares", ["train=0.8", "a=0.5,b=0.3", "a=1,b=0", "../a=.5,b=.5", "a=.5,A=.5"]
)
def test_shares_that_make_no_split_are_refused(workspace, shares):
    refused = workspace.anlle("clean", "-o", "out", "--split", shares)
    assert (refused.status, "--split" in refused.err) == (2, True)


@pytest.mark.slow
def test_the_manual_leads_from_a_folder_to_a_clean_split_and_a_gate(workspace, faulty):
    page = (Path(__file__).parents[3] / "docs/cleaning.md").read_text(encoding="utf-8")
    page = page.partition("\n## Where the faults")[0]
    faulty.path.rename(workspace.folder / "photos")
    names = {"train/roses/42.jpg": "train/2/2.png", "train/daisy/7.jpg": "train/7/17.png"}
    names |= {"val/tulips/copy.jpg": "train/1/twin.png", "train/roses/odd.jpg": "train/3/noise.png"}
    for example, own in names.items():
        page = page.replace(example, own)
    statuses = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language != "sh":
            name = {"toml": "photos.toml", "csv": "corrections.csv"}[language]
            (workspace.folder / name).write_text(block)
            continue
        for words in (shlex.split(line, comments=True)[1:] for line in block.splitlines()):
            statuses.append(workspace.anlle(*words, *["--direct"] * (words[0] == "run")).status)
    assert (set(statuses), len(statuses) > 8) == ({0}, True)
    assert {each.name for each in (workspace.folder / "clean").glob("*/")} == {
        "train",
        "val",
        "test",
    }


def test_each_part_has_the_folder_of_every_class(workspace, faulty):
    shutil.rmtree(faulty.path / "test/0")
    workspace.run(faulty.path, **FINDINGS)
    assert "allow_empty=True" in workspace.anlle("clean", "-o", "out").out
    for part in ("train", "test"):
        # Only a folder with a file in it outlasts git or a bucket.
        found = {each.parent.name for each in (workspace.folder / "out" / part).glob("*/*")}
        assert found == set("0123456789")
    assert clean(workspace)["absent_classes"] == [{"part": "test", "label": "0"}]


def test_it_tells_of_an_exclusion_that_stayed_with_the_original_folder(workspace, faulty):
    decide(workspace, "train/3/noise.png,,true,\n")
    workspace.run(shutil.copytree(faulty.path, workspace.folder / "copy"), **FINDINGS)
    assert "would relabel or exclude 1 input here" in workspace.anlle("clean", "-o", "out").out
