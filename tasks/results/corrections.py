"""The user's decisions: as a run read them, and as they are now."""

from anlle.configs.loading import config_of
from anlle.tasks.decisions.decision import Subject
from anlle.tasks.decisions.inputs import Inputs, subjects_of
from anlle.tasks.decisions.keeping import Keeping
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.base import Correction
from anlle.tasks.stages.catalog import CatalogView


def corrections_of(run: StoredRun) -> list[Correction]:
    """One for each input that the run had a decision on, be it excluded."""
    return CatalogView.of(run).corrections or []


def keeping_of(run: StoredRun) -> Keeping:
    return Keeping(run.store, run.record.name, config_of(run.record.config).source)


def inputs_of(run: StoredRun) -> Inputs:
    """Return the inputs as the run found them: those of its catalog, and then the excluded ones."""
    catalog, corrections = CatalogView.of(run), corrections_of(run)
    subjects = subjects_of(catalog.ids[:], catalog.hashes, catalog.file_hashes)
    own = {each["id"]: each["source_label"] for each in corrections if "source_label" in each}
    given = zip(catalog.ids[:].tolist(), catalog.labels[:].tolist(), strict=True)
    labels = [own.get(id_, label) for id_, label in given]
    unreadable = catalog.skipped_ids[:].tolist()
    for each in (each for each in corrections if each["exclude"]):
        if each.get("hash"):
            subjects.append(Subject(each["id"], each["hash"], each["file_hash"]))
            labels.append(each["source_label"])
        else:
            unreadable.append(each["id"])
    return Inputs(subjects, labels, run.record.config["source"]["path"], unreadable)
