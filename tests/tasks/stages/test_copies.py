import numpy as np
import pandas as pd
import pytest

from anlle.tasks.copies import verdicts
from anlle.tasks.inspection.explain import explain_sample
from anlle.tasks.inspection.sample_plot import sample_figure
from anlle.tasks.stages.copies import CopiesView
from support.shots import noisy, shot

SHOTS = [shot(seed, (32, 32), 1.5) for seed in range(60)]
COPIES = [SHOTS[0], noisy(SHOTS[1], 0)]


def run_on(workspace, images, **settings):
    record = workspace.run(np.array(images), stages__targets=["findings"], **settings)
    return workspace.open(record)


def test_a_group_says_how_sure_it_is(workspace):
    run = run_on(workspace, SHOTS + COPIES)
    kinds = run.findings().duplicate_kind.fillna("").tolist()
    assert kinds == ["identical", "copy", *[""] * 58, "identical", "copy"]
    assert "2 copies whose pictures match" in workspace.anlle("findings").out
    table = run_on(workspace, [each.ravel() for each in SHOTS + COPIES]).findings()
    assert table.duplicate_kind[:2].tolist() == ["identical", "similar"]


def test_an_update_compares_only_new_pairs_and_equals_a_fresh_run(workspace, monkeypatch):
    run_on(workspace, SHOTS + COPIES)
    grown, compared, compare = [*SHOTS, *COPIES, noisy(SHOTS[2], 0)], [], verdicts.agreement
    monkeypatch.setattr(verdicts, "agreement", lambda *two: compared.append(1) or compare(*two))
    updated = CopiesView.of(run_on(workspace, grown))
    assert (len(compared), len(updated.pairs)) == (1, 2)
    fresh = CopiesView.of(run_on(workspace.elsewhere(), grown))
    for name in ("first_copy", "is_checked", "pairs", "agreement"):
        np.testing.assert_array_equal(getattr(updated, name)[:], getattr(fresh, name)[:])


def test_different_small_motifs_on_black_are_no_copies(workspace):
    motifs = [np.pad(shot(seed, (8, 8), 1.5), 12) for seed in range(8)]
    assert (run_on(workspace, SHOTS + motifs).findings().duplicate_group < 0).all()


def test_the_plot_of_a_copy_shows_the_two_pictures_aligned(workspace):
    run = run_on(workspace, SHOTS + COPIES)

    def titles(id_):
        return [axes.get_title() for axes in sample_figure(explain_sample(run, id_)).axes]

    assert "its copy, aligned" in titles(run.ids[1])
    assert "its copy, aligned" not in titles(run.ids[2])


@pytest.mark.parametrize("shape", [(32, 32), (1024,)], ids=["images", "rows"])
def test_embed_names_copies_and_outliers(workspace, shape):
    run = run_on(workspace, np.reshape(SHOTS + COPIES, (-1, *shape)))
    stripes = np.tile(np.uint8([0, 255]), (32, 16))
    new = [SHOTS[5], noisy(SHOTS[6], 0), noisy(SHOTS[1], 1), shot(99, (32, 32), 1.5), stripes]
    placed = run.embed(new := np.reshape(new, (-1, *shape)))
    assert placed.copy_of.tolist() == [run.ids[5], run.ids[6], run.ids[1], "", ""]
    assert placed.is_outlier.tolist() == [False] * 4 + [True]
    said = workspace.anlle("embed", workspace.save(new, name="new"), "-o", "new.csv")
    assert "3 copies of known samples, 1 outlier and 1 other" in said.out
    assert pd.read_csv(workspace.folder / "new.csv").is_outlier.sum() == 1
