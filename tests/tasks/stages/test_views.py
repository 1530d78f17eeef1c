"""A stage's typed view and its stored group describe each other completely."""

import inspect

import pytest

from anlle.tasks.graph import STAGES
from anlle.tasks.stages.fields import Field
from support.data import digits


@pytest.mark.parametrize("method", ["lle", "npe"])
def test_every_field_reads_and_everything_stored_has_a_field(workspace, method):
    run = workspace.open(workspace.run(workspace.save(*digits(150)), embedding__method=method))
    for stage in STAGES.values():
        view = stage.view.of(run)
        fields = dict(inspect.getmembers(type(view), lambda member: isinstance(member, Field)))
        for name in fields:
            getattr(view, name)
        names = {field.name for field in fields.values()} | {"stage"}
        if stage.name == "findings":
            names |= {name for check in view.checks for name in check.computed()}
        stored = {*view.group, *view.group.attrs}
        assert [each for each in stored if not {each, each.rpartition("_")[0]} & names] == []
