"""A server that asks for a password and gives short pages."""

from datetime import UTC, datetime, timedelta

import pytest
from prefect.client.orchestration import get_client
from prefect.settings import get_current_settings, temporary_settings
from prefect.states import Scheduled

from anlle.flows.serve.deployments import Deployment, registering
from anlle.flows.server.backlog import TICK_TAG, drop_ticks
from anlle.flows.server.connection import configured_server, connected
from anlle.flows.server.local import GENERATED_USER, local_server
from anlle.lle_ops.errors import AnlleError, InputError
from support.serving import free_port

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("prefect")]

LOGIN = "team:hunter2"


@pytest.fixture(scope="module")
def strict_url(tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PREFECT_SERVER_API_DEFAULT_LIMIT", "2")
        with local_server(tmp_path_factory.mktemp("strict"), password=LOGIN) as server:
            environment.undo()
            yield server.url


@pytest.mark.parametrize("login", ["", "team:mistaken@"])
def test_a_missing_or_wrong_password_names_its_setting(strict_url, monkeypatch, login):
    monkeypatch.setenv("PREFECT_API_URL", strict_url.replace("://", f"://{login}"))
    with pytest.raises(InputError, match=f"{strict_url} refuses access. Set PREFECT_API_AUTH_ST"):
        configured_server()


def test_the_right_password_gives_access(strict_url, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", strict_url)
    with temporary_settings({"api.auth_string": LOGIN}):
        assert configured_server() == strict_url


@pytest.mark.parametrize(("host", "is_sent"), [("127.0.0.1", True), ("prefect.invalid", False)])
def test_the_password_of_anlle_serve_does_not_replace_the_key_of_another_server(host, is_sent):
    found = {"api.auth_string": f"{GENERATED_USER}secret", "api.key": "key"}
    with temporary_settings(found), connected(f"http://{host}/api"):  # No request is made.
        assert bool(get_current_settings().api.auth_string.get_secret_value()) == is_sent


def test_no_message_repeats_the_password_in_an_address(strict_url, monkeypatch):
    for url in (f"http://127.0.0.1:{free_port()}/api", f"{strict_url}/elsewhere"):
        monkeypatch.setenv("PREFECT_API_URL", url.replace("://", f"://{LOGIN}@"))
        with pytest.raises(AnlleError, match=f"{url} does not answer") as raised:
            configured_server()
        assert "hunter2" not in str(raised.value)


def test_a_refused_deployment_is_one_message(strict_url):
    with (
        connected(strict_url.replace("://", f"://{LOGIN}@")),
        pytest.raises(AnlleError, match='did not take a deployment: Work pool "gone" not found'),
        registering(),
    ):
        Deployment("refused", "digits").for_prefect("store", "gone").apply()


def test_runs_are_read_in_pages_of_the_servers_size(strict_url):
    with (
        connected(strict_url),
        temporary_settings({"api.auth_string": LOGIN}),
        get_client(sync_client=True) as client,
    ):
        deployment = Deployment("paged", "digits").for_prefect("store").apply()
        for days in range(1, 6):
            missed = Scheduled(scheduled_time=datetime.now(UTC) - timedelta(days=days))
            client.create_flow_run_from_deployment(deployment, state=missed, tags=[TICK_TAG])
        assert len(client.read_flow_runs()) == 2

        drop_ticks(client, deployment)

        assert client.read_flow_runs() == []
