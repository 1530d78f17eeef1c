"""The server that anlle starts answers only its owner: no web page, and no other user."""

import json
import signal
import stat

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from support.browsers import launch
from support.serving import PATIENCE_SECONDS, Terminal, free_port

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("access")]

CONFIG = 'preset = "swiss-roll"\nsource.samples = 200\n'
PROFILE = 'active = "mine"\n[profiles.mine]\nPREFECT_API_REQUEST_TIMEOUT = 77\n'
FOREIGN = "https://page.invalid"


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    """In a folder with no .gitignore, for a user who has a Prefect profile."""
    folder, home = tmp_path_factory.mktemp("served"), tmp_path_factory.mktemp("home")
    (folder / "roll.toml").write_text(CONFIG)
    (home / ".prefect").mkdir()
    (home / ".prefect" / "profiles.toml").write_text(PROFILE)
    return Terminal(folder, {"PREFECT_HOME": None, "HOME": str(home)})


@pytest.fixture(scope="module")
def serve(terminal):
    with terminal.serving("roll.toml", "--no-presets", "--port", str(free_port())) as serve:
        yield serve


def ask(origin, method="POST", **options):
    url = f"{origin}/api/artifacts/filter"
    return httpx.request(method, url, trust_env=False, timeout=PATIENCE_SECONDS, **options)


def test_only_the_servers_own_origin_gets_a_cors_grant(serve):
    origin, password = serve.ui_url, serve.password
    for page, grant in [(origin, origin), (FOREIGN, None), ("http://127.0.0.1:1", None)]:
        before = ask(
            origin, "OPTIONS", headers={"Origin": page, "Access-Control-Request-Method": "POST"}
        )
        answer = ask(origin, headers={"Origin": page}, auth=tuple(password.split(":")))
        assert answer.status_code == 200
        assert before.headers.get("Access-Control-Allow-Origin") == grant
        assert answer.headers.get("Access-Control-Allow-Origin") == grant


def test_a_request_without_the_password_is_refused(serve):
    origin, password = serve.ui_url, serve.password
    assert ask(origin).status_code == 401
    assert ask(origin, auth=(password.split(":")[0], "wrong")).status_code == 401
    # What a page sends once its own host name resolves to 127.0.0.1.
    assert ask(origin, headers={"Host": "page.invalid"}).status_code == 401


@pytest.mark.parametrize("path", ["events/in", "events/out", "logs/out"])
def test_a_websocket_needs_the_password(serve, path):
    origin, password = serve.ui_url, serve.password
    url = f"{origin.replace('http', 'ws')}/api/{path}"

    def log_in(token):
        with connect(url, subprotocols=["prefect"], proxy=None) as socket:
            socket.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(socket.recv(PATIENCE_SECONDS))["type"]

    assert log_in(password) == "auth_success"
    with pytest.raises(WebSocketException, match="1008"):
        log_in(None)
    with pytest.raises(WebSocketException, match="403"), connect(url, origin=FOREIGN, proxy=None):
        pass


def test_a_deployment_runs_and_the_password_stays_in_one_private_file(terminal, serve):
    done = terminal.run("prefect", "deployment", "run", "anlle-flow/roll", "--watch")
    assert done.returncode == 0, done.stdout + serve.output

    password, private = serve.password, terminal.folder / ".anlle-server"
    files = [path for path in terminal.folder.rglob("*") if path.is_file()]
    assert {serve.log, terminal.folder / "prefect.toml", private / "server.log"} < set(files)
    (holder,) = [path for path in files if password.encode() in path.read_bytes()]
    assert holder.parent == private
    assert [stat.S_IMODE(each.stat().st_mode) for each in (private, holder)] == [0o700, 0o600]
    assert (private / ".gitignore").read_text() == "*\n"
    assert password not in done.stdout + done.stderr + " ".join(serve.server().cmdline())


def test_the_users_profile_stays_in_force(terminal, serve):
    shown = terminal.run("prefect", "config", "view").stdout
    assert "PREFECT_API_REQUEST_TIMEOUT='77" in shown
    assert "PREFECT_API_AUTH_STRING" in shown


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_ui_opens_with_the_password(serve, host):
    with sync_playwright() as playwright:
        if not (browser := launch(playwright, "chromium")):
            pytest.skip("needs Chromium")
        page, origin = browser.new_page(), serve.ui_url.replace("127.0.0.1", host)
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.route(lambda url: not url.startswith(origin), lambda route: route.abort())
        page.goto(origin)
        page.locator("input[type=password]").fill(serve.password)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Deployments").first.click()
        deployment = page.get_by_role("link", name="roll", exact=True)
        expect(deployment).to_be_visible(timeout=PATIENCE_SECONDS * 1000)


def test_a_user_whose_profiles_are_elsewhere_chooses_the_password(tmp_path):
    variables = {"PREFECT_PROFILES_PATH": str(tmp_path / "profiles.toml")}
    refused = Terminal(tmp_path, variables).run("anlle", "serve", "--port", str(free_port()))
    assert (refused.returncode, "PREFECT_API_AUTH_STRING" in refused.stderr) == (2, True)
    assert not (tmp_path / "prefect.toml").exists()

    terminal = Terminal(tmp_path, variables | {"PREFECT_API_AUTH_STRING": "me:chosen"})
    with terminal.serving("--port", str(free_port())) as serve, serve.api() as api:
        assert serve.password == "me:chosen"
        assert api.post("deployments/count").json() > 0
        assert serve.stop(signal.SIGTERM) == 0
    assert not (tmp_path / ".anlle-server" / "profiles.toml").exists()
