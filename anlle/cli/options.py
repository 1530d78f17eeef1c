"""The arguments that several commands share, and how commands print."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from anlle.tasks.display.text import printable

ConfigArgument = Annotated[
    str, typer.Argument(metavar="CONFIG", help="A preset's name, a TOML file, or a path to data.")
]
RunArgument = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run id, config name or data path; else the latest."),
]
RunOption = Annotated[
    str | None, typer.Option("--run", help="A run id, config name or data path; else the latest.")
]
Store = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="PATH",
        help="The store, a folder or an s3:// address; else ANLLE_STORE, else ./anlle-store.",
    ),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]
Direct = Annotated[bool, typer.Option("--direct", help="Report to no Prefect server.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Fold = Annotated[int, typer.Option("--fold", help="Which fold, if the run has several.")]
Dims = Annotated[int | None, typer.Option("--dims", help="The dimension; else the largest.")]


def show(document: Any, text: Callable[[], str], *, as_json: bool) -> None:
    print(json.dumps(document, indent=2, allow_nan=False) if as_json else printable(text()))
