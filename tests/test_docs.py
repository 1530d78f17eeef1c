"""The manual's links lead somewhere, and its tables leave nothing out."""

import inspect
import re
from pathlib import Path

import pytest
import typer

from anlle import ANLLE
from anlle.cli.app import app
from anlle.configs.loading import config_keys, load_config
from anlle.tasks.graph import STAGES
from anlle.tasks.stages.stage import Facts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readmes_tables_list_every_page():
    tables = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in tables] == []


def test_every_setting_command_and_flag_is_in_the_reference():
    page = text_of("config.md")
    assert [key for key in config_keys() if f"`{key}`" not in page] == []
    for name, command in typer.main.get_command(app).commands.items():
        synopsis = re.search(rf"\| `anlle {name}\b.*?` \|", page)[0]
        flags = {each.opts[-1] for each in command.params if each.opts[0].startswith("-")}
        assert [flag for flag in flags - {"--store", "--json"} if flag not in synopsis] == []


def test_the_estimators_page_has_every_parameter_and_its_examples_run():
    page, names = text_of("estimator.md"), {}
    assert [name for name in inspect.signature(ANLLE).parameters if f"`{name}`" not in page] == []
    for example in re.findall(r"```python\n(from .*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["model"].score(names["X"][1000:], names["y"][1000:]) > 0.85


@pytest.mark.slow
def test_the_stores_page_reads_a_map_with_zarr_alone(workspace, monkeypatch):
    run, names = workspace.open(workspace.run("swiss-roll")), {}
    monkeypatch.chdir(workspace.folder)
    exec(re.search(r"```python\n(.*?)```", text_of("store.md"), re.DOTALL)[1], names)
    assert (names["points"][run.rows] == run.embedding()).all()


def test_the_picture_of_the_stages_is_the_graph_itself():
    """An input that another input already leads to is left out, or arrows would hide the boxes."""
    facts, upstream, arrows = Facts(load_config("digits")), {}, []
    for name, stage in STAGES.items():
        inputs = stage.needs(facts)
        indirect = {further for each in inputs for further in upstream[each]}
        upstream[name] = indirect | set(inputs)
        arrows += [f"    {each} --> {name}\n" for each in inputs if each not in indirect]
    picture = f"```mermaid\nflowchart TD\n{''.join(arrows)}```"
    assert picture in text_of("architecture.md"), f"Put this there:\n{picture}"
