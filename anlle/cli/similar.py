"""`anlle similar`: the samples that are most like one of them, or like a new image."""

from typing import Annotated

import typer

from anlle.cli import options
from anlle.tasks.display.text import text_table
from anlle.tasks.results.run import open_run


def similar(
    query: Annotated[
        str, typer.Argument(metavar="ID_OR_IMAGE", help="A sample's id, or an image file.")
    ],
    k: Annotated[int, typer.Option("-k", min=1, help="How many samples to list.")] = 10,
    run: options.RunOption = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """List the samples that are nearest in a run's features, without the query itself."""
    from anlle.tasks.results.similar import similar as similar_to

    found = similar_to(open_run(store, run), query, k)
    options.show(found, lambda: text_table(found["similar"]), as_json=as_json)
