"""The alerts that a run's new inputs raise, where they show, and that they are raised once."""

import json

import numpy as np
import pytest

from anlle.tasks.output.summary import summary_text
from anlle.tasks.stages.suggest import SuggestView
from support.data import digits, gaussian
from support.workspace import flip_a_bit

pytestmark = pytest.mark.slow

IMAGES, CODES = digits(800)
KNOWN, LABELS, SEVENS = IMAGES[CODES < 4], CODES[CODES < 4].astype(str), IMAGES[CODES == 7][:20]
N = 200


def night(workspace, added=KNOWN[:0], labels=(), known=LABELS[:N], **settings):
    source = workspace.save(np.vstack([KNOWN[:N], added]), np.array([*known, *labels]))
    return workspace.run(source, **settings)


def ids_of(record, kind):
    (alert,) = (each for each in record.alerts if each.kind == kind)
    return sorted(map(int, alert.ids))


@pytest.fixture
def grown(workspace):
    assert night(workspace).alerts == []
    return workspace


def test_ordinary_growth_and_a_renamed_class_raise_nothing(grown):
    renamed = np.where(LABELS == "3", "three", LABELS)
    labels = [*renamed[N : N + 20], *[""] * 20]
    assert night(grown, KNOWN[N : N + 40], labels, renamed[:N]).alerts == []


def test_a_new_label_is_told_everywhere_as_text_and_once(grown):
    label, output = "seven\nAlert: \x1b[2J", grown.folder / "out"

    def run():
        record = night(grown, SEVENS, [label] * 20, output__dir=str(output))
        status = json.loads((output / "status.json").read_text())
        assert status["alerts"] == record.model_dump()["alerts"]
        return record

    record = run()
    assert ids_of(record, "new_class") == list(range(N, N + 20))
    assert 'Alert (new_class): 20 inputs have a label that the last run did not: "seven\\n' in (
        summary_text(record)
    )
    assert run().alerts == []
    assert grown.anlle("inspect", "--json").json["alerts"] == record.model_dump()["alerts"]


def test_an_unlabelled_class_among_others_is_told_and_not_again_on_a_relabel(grown):
    added = np.vstack([SEVENS, KNOWN[N : N + 20]])
    assert ids_of(night(grown, added, [""] * 40), "new_class") == list(range(N, N + 20))
    assert night(grown, added, [*[""] * 39, LABELS[N + 19]]).alerts == []


def test_strangers_under_a_known_label_are_unfamiliar(grown):
    added = np.vstack([8 + 5 * gaussian(6, 64), KNOWN[N : N + 10]])
    record = night(grown, added, [*["0"] * 6, *LABELS[N : N + 10]])
    assert [alert.kind for alert in record.alerts] == ["unfamiliar_arrivals"]
    assert ids_of(record, "unfamiliar_arrivals") == list(range(N, N + 6))


def test_wrong_labels_drop_the_accuracy(grown):
    wrong = ((LABELS[N : N + 30].astype(int) + 1) % 4).astype(str)
    alert, news = night(grown, KNOWN[N : N + 30], wrong).alerts
    assert (alert.kind, news.kind) == ("accuracy_drop", "new_findings")
    assert set(map(int, alert.ids[:27])) <= set(range(N, N + 30))


def test_damage_to_the_last_run_costs_only_the_alerts_that_read_it(grown):
    flip_a_bit(SuggestView.of(grown.open()).group.path / "zarr.json")
    record = night(grown, SEVENS, ["7"] * 20)
    assert ids_of(record, "new_class") == list(range(N, N + 20))
    assert any("could not be checked" in warning for warning in record.warnings)
