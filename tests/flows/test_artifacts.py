import logging
import re

import httpx
import pytest
from markdown_it import MarkdownIt
from prefect.client.schemas.sorting import ArtifactSort

from anlle.flows import artifacts
from anlle.flows.artifacts import ProgressArtifacts, artifact_key, as_text, warnings_markdown

NAMES = ["cats", "Cats", "my cats", "my-cats", "猫", "犬", "![x](y) *z*", "`` <b>`", "a\n\n# b"]


def test_keys_are_valid_and_tell_names_apart():
    keys = {artifact_key("accuracy", name) for name in NAMES}
    assert len(keys) == len(NAMES)
    assert all(re.fullmatch("[a-z0-9-]+", key) for key in keys)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_never_markup(name):
    (paragraph,) = MarkdownIt().parseInline(as_text(name))
    (span,) = paragraph.children
    assert (span.type, span.content.split()) == ("code_inline", name.split())


def test_a_warning_is_never_markup():
    blocks = MarkdownIt().parse(warnings_markdown(NAMES))
    spans = [span for block in blocks for span in block.children or []]
    assert {span.type for span in spans} == {"code_inline"}
    assert [span.content.split() for span in spans] == [name.split() for name in NAMES]


@pytest.mark.xdist_group("prefect")
def test_progress_is_throttled_for_the_server_only(client):
    sent, drawn = [], []
    progress = ProgressArtifacts(
        also=lambda label, done, total: drawn.append(done), clock=lambda: drawn[-1] / 16
    )

    def look():
        (bar,) = client.read_artifacts(sort=ArtifactSort.CREATED_DESC, limit=1)
        sent.extend({bar.data} - set(sent))

    for done in range(101):
        progress("throttled", done, 100)
        look()
    progress.complete("throttled")
    progress.complete("a cached step")
    look()

    assert sent == [0, 32, 64, 96, 100]
    assert drawn == list(range(101))


@pytest.mark.xdist_group("prefect")
def test_a_bar_is_withdrawn_from_a_busy_server(client, monkeypatch):
    refusals, send = [503, 503], httpx.HTTPTransport.handle_request

    def busy(transport, request):
        if request.method == "DELETE" and refusals:
            return httpx.Response(refusals.pop(), headers={"Retry-After": "0"})
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", busy)
    progress = ProgressArtifacts(also=lambda *_: None)
    progress("withdrawn", 0, 1)
    (bar,) = client.read_artifacts(sort=ArtifactSort.CREATED_DESC, limit=1)
    progress.withdraw()

    assert (bar.description, refusals) == ("withdrawn", [])
    assert bar not in client.read_artifacts(sort=ArtifactSort.CREATED_DESC, limit=1)


def test_a_failing_progress_artifact_does_not_fail_the_step(monkeypatch, caplog):
    def refuse(*_, **__):
        raise ConnectionRefusedError

    monkeypatch.setattr(artifacts, "brief_client", refuse)
    monkeypatch.setattr(artifacts, "get_run_logger", logging.getLogger)
    progress = ProgressArtifacts(also=lambda *_: None)

    progress("weights", 0, 1)
    progress("weights", 1, 1)

    assert caplog.text.count("No more progress") == 1
