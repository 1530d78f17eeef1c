"""The view of each stage, for code that is given a stage's name."""

from importlib import import_module

from anlle.tasks.stages.view import View


def view_of(stage: str) -> type[View]:
    view: type[View] = getattr(import_module(f"{__package__}.{stage}"), f"{stage.capitalize()}View")
    return view
