import shutil
import socket
import ssl
import subprocess

import httpx
import pytest

from senden.server import access

TOKEN = "a-token-for-these-tests"
BEARER = {"authorization": f"Bearer {TOKEN}"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "example.test", ""])
def test_other_addresses_need_a_token(senden, trained, monkeypatch, host):
    monkeypatch.delenv("SENDEN_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to bind"))
    assert "needs a token" in senden("serve", "--host", host, "--project", trained, code=2)


def test_a_short_token_and_a_busy_port_are_refused(senden, trained):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        options = "--port", taken.getsockname()[1], "--project", trained
        assert "16" in senden("serve", "--token", "secret", *options, code=2)
        assert "another --port" in senden("serve", *options, code=2)


def test_a_rebound_name_is_refused(client):
    for host in "other.test:8000", "127.0.0.1.other.test", "localhost.other.test", "localhost@x":
        same_origin = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
        for path in "/", "/healthz", "/metrics":
            assert client.get(path, headers=same_origin).status_code == 403
    for host in "localhost:8000", "LOCALHOST", "127.0.0.1:9", "[::1]:8000":
        assert client.get("/healthz", headers={"host": host}).status_code == 200


@pytest.mark.parametrize("header", ["forwarded", "x-forwarded-for", "x-real-ip"])
def test_a_proxy_needs_a_token(connect, header):
    passed_on = {header: "192.0.2.7"}
    refused = connect().get("/openapi.json", headers=passed_on)
    assert refused.status_code == 403 and "SENDEN_TOKEN" in refused.text
    assert connect(TOKEN).get("/metrics", headers=passed_on | BEARER).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.test"},
        {"origin": "http://127.0.0.1:8001"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_other_sites_can_neither_read_nor_book(client, order, headers):
    draft = {"draft": client.post("/v1/tv/draft", json={"orders": [order]}).json()["draft"]}
    for answer in (
        client.post("/v1/tv/book", json=draft, headers=headers),
        client.post("/desk/book", data=draft, headers=headers),
        client.get("/openapi.json", headers=headers),
    ):
        assert answer.status_code == 403
        assert "access-control-allow-origin" not in answer.headers
    own = {"origin": "http://127.0.0.1:8000"}
    assert client.post("/v1/tv/book", json=draft, headers=own).status_code == 200


def test_other_sites_may_link_to_a_page_but_not_frame_it(client):
    def status(destination):
        headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": destination}
        return client.get("/api", headers=headers).status_code

    assert (status("document"), status("iframe"), status("script")) == (200, 403, 403)
    assert "frame-ancestors 'none'" in client.get("/api").headers["content-security-policy"]


def test_a_form_cannot_pose_as_json(client):
    answer = client.post(
        "/v1/tv/cancel", content='{"order_ids": ["S00001"]}', headers={"content-type": "text/plain"}
    )
    assert answer.status_code == 415


def test_a_token_guards_all_but_bare_health(connect, rows):
    client = connect(TOKEN)
    for path in client.app.paths - {"/healthz", "/login", "/app.css"}:
        for headers in {}, {"authorization": "Bearer wrong"}:
            for method in "GET", "POST":
                answer = client.request(method, path, headers=headers, follow_redirects=False)
                assert answer.status_code == 401 or answer.headers["location"][:6] == "/login"
    assert client.get("/healthz").json()["model_version"] is None
    assert client.get("/healthz", headers=BEARER).json()["model_version"] == 1
    named = BEARER | {"host": "senden.example.test"}
    assert client.post("/v1/predict", json={"rows": rows}, headers=named).status_code == 200


def test_sessions_expire_and_die_with_their_token(monkeypatch, tmp_path):
    def admits(guard, session):
        return guard.admits({b"cookie": f"x=1; {guard.cookie}={session}".encode()})

    ours = access.Access(tmp_path, TOKEN)
    session = ours.session()
    assert admits(ours, session) and TOKEN not in session
    assert not admits(ours, f"9{session}")
    assert not admits(access.Access(tmp_path, TOKEN + "2"), session)
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert not admits(ours, ours.session())


def test_signing_out_ends_that_session_on_every_worker_and_no_other(connect, folder):
    def signed_in():
        client = connect(TOKEN)
        client.post("/login", data={"token": TOKEN}, follow_redirects=False)
        return client, {"cookie": "=".join(*client.cookies.items())}

    def status(cookie):
        return connect(TOKEN).get("/metrics", headers=cookie).status_code

    (leaving, copied), (_, other) = signed_in(), signed_in()
    expired = folder / ".senden" / "signed-out" / "1000-ab"
    expired.parent.mkdir()
    expired.touch()
    assert status(copied) == 200
    leaving.post("/logout", follow_redirects=False)
    assert (status(copied), status(other), expired.exists()) == (401, 200, False)


def test_the_real_server_guards_and_counts_across_workers_over_tls_1_2(serving, folder, rows):
    if not (openssl := shutil.which("openssl")):
        pytest.skip("openssl is not on the PATH")
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=test"
    name = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([openssl, *make.split(), *name], cwd=folder, check=True, capture_output=True)
    old = ssl.create_default_context(cafile=folder / "certificate.pem")
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    options = "--workers", "2", "--certificate", "certificate.pem", "--key", "key.pem"
    with serving(folder, *options) as url:
        assert url.startswith("https://127.0.0.1:")
        how = {"verify": old, "trust_env": False, "timeout": 60}

        def status(**headers):
            body = {"rows": rows}
            return httpx.post(f"{url}/v1/predict", json=body, headers=headers, **how).status_code

        assert (status(host="other.test"), status(origin="http://other.test")) == (403, 403)
        assert [status() for _ in range(6)] == [200] * 6
        counted = httpx.get(f"{url}/metrics", **how).text
        assert f"senden_predicted_rows_total {6 * len(rows)}.0" in counted


def test_signing_in_leads_to_no_other_site(connect):
    client = connect(TOKEN)
    for wanted in "//other.test", "/\\other.test", "https://other.test", "/\t/other.test":
        answer = client.post(
            "/login", data={"token": TOKEN, "next": wanted}, follow_redirects=False
        )
        assert answer.headers["location"] == "/"
