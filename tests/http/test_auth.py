"""Tokens, and pages from other sites."""

import pytest

from tests.support import ZORBLAT

ALL, PARSE = "all-secret", "parse-secret"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_each_route_needs_its_token(serve, engine):
    client = serve(engine, ALL, PARSE)
    described = client.get("/openapi.json", headers=bearer(ALL)).json()["paths"]
    routes = {path: next(iter(operations)) for path, operations in described.items()}
    routes |= dict.fromkeys(["/", "/console/main.js", "/openapi.json"], "get")
    for path, method in routes.items():
        body = ZORBLAT if method == "post" else None
        found = [
            client.request(method, path, json=body, headers=headers).status_code
            for headers in ({}, bearer("wrong"), bearer(PARSE), bearer(ALL))
        ]
        if path in ("/health", "/ready"):
            assert found == [200, 200, 200, 200]
        else:
            assert found == [401, 401, 200 if path.endswith("/parse") else 403, 200], path


@pytest.mark.parametrize("header", [b"", b"Bearer", b"Basic !", b"Basic /w==", b"Bearer \xff"])
def test_a_garbled_token_is_only_a_wrong_one(serve, engine, header):
    assert serve(engine, ALL).get("/status", headers={"Authorization": header}).status_code == 401


def test_a_token_is_taken_as_a_password_but_not_from_a_query(serve, engine):
    client = serve(engine, ALL)
    assert client.get("/", auth=("anyone", ALL)).status_code == 200
    refused = client.get("/status", params={"token": ALL})
    assert (refused.status_code, "Basic" in refused.headers["WWW-Authenticate"]) == (401, True)


@pytest.mark.parametrize(
    ("headers", "field"),
    [
        ({"Origin": "https://other.example"}, "Origin"),
        ({"Origin": "null"}, "Origin"),
        ({"Origin": "http://127.0.0.1:1"}, "Origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "Origin"),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, "Origin"),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, "Host"),
        ({"Host": "127.0.0.1.example", "Sec-Fetch-Site": "same-origin"}, "Host"),
        ({"Host": "[::1"}, "Host"),
    ],
)
def test_another_site_can_neither_teach_nor_read(client, engine, headers, field):
    taught = client.post("/learn", json=ZORBLAT, headers=headers)
    for response in (taught, client.get("/examples", headers=headers)):
        assert (response.status_code, response.json()["error"]["field"]) == (403, field)
    assert engine.status().version == 60


def test_its_own_page_and_a_link_to_it_are_let_in(client):
    for host in ("localhost:8000", "LOCALHOST", "[::1]:8000"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert client.post("/learn", json=ZORBLAT, headers=headers).status_code == 200
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_a_token_allows_any_host_name_but_still_no_other_site(serve, engine):
    client, headers = serve(engine, ALL), bearer(ALL) | {"Host": "nlu.example"}
    assert client.get("/status", headers=headers).status_code == 200
    assert (
        client.get("/status", headers=headers | {"Origin": "http://a.example"}).status_code == 403
    )
