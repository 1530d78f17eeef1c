"""Noticing that a run has lost what the last one had."""

from anlle.store.records import RunRecord


def note_corrected_reading(record: RunRecord, previous: RunRecord | None) -> None:
    """The first release misread some sources. Its last run is kept if this one reads otherwise."""
    record.keeps = list(previous.keeps) if previous else []
    if previous is None or previous.read_as is not None or not any((record.changes or {}).values()):
        return
    record.keeps.append(previous.run)
    record.warnings.append(
        f"The inputs differ from those of run {previous.run}, which an earlier anlle read. If the "
        "source has not changed, that is a corrected reading: `anlle diff "
        f"{previous.run} {record.run}` shows it. That run is kept until `anlle gc` removes it."
    )
