"""The commands that lead on from a run, ready to be pasted into a shell."""

from shlex import quote

from anlle.store.locations import Location, location
from anlle.store.records import RunRecord
from anlle.store.store import Store, store_path
from anlle.tasks.output.folder import published_report


def store_of(record: RunRecord) -> Location:
    """Return the store that holds a run, which must have finished at least one stage."""
    return location(record.stages[0].path).parent.parent.parent


def full_arguments(record: RunRecord) -> list[str]:
    """Return the arguments that find a run from any folder, also after later runs."""
    return [record.run, "--store", str(store_of(record))]


def short_arguments(record: RunRecord) -> list[str]:
    """Return only those of the `full_arguments` that the defaults, here and now, do not supply."""
    store = store_of(record)
    run = [] if Store(store).runs.marked() == record.run else [record.run]
    return run if store == store_path() else [*run, "--store", str(store)]


def command(*words: str) -> str:
    return " ".join(["anlle", *map(quote, words)])


def export_command(record: RunRecord, where: list[str]) -> str:
    file = "embedding.csv" if "quality" in record.metrics else "results.csv"
    return command("export", *where, "-o", file)


def report_line(record: RunRecord, where: list[str]) -> str:
    """Return the report's address or, if the run wrote none, the command that writes it."""
    if report := published_report(record):
        return f"Open the report: {report.as_uri()}"
    return f"See the report in a browser: {command('report', *where, '-o', 'report.html')}"
