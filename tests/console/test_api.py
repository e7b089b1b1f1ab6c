"""The console of a running `serve`, over HTTP."""

import json
import shutil
from contextlib import ExitStack

import cv2
import numpy as np

from linewarden.access.credentials import Credentials
from linewarden.access.security import Security
from linewarden.archive.store import FolderStore
from linewarden.console.filing import Filing
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.client import Client
from linewarden.quality.reviews import history
from support.access import grant
from support.servers import Gate, archived
from support.toy import HEIGHT, SPOT, WIDTH, bad_image, bad_png, good_png, toy_recipe
from support.waiting import eventually

CHALLENGE = {"challenge": "chip"}


def pixels(response):
    data = np.frombuffer(response.raise_for_status().content, np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_UNCHANGED)


def mark(served, card, name, **more):
    return served.http.post(f"/api/parts/{card['id']}/reviews", json={"mark": name, **more})


def test_a_line_shows_its_yield_reasons_and_alarms(serve, send, recipe):
    served = serve(recipe)
    send(served, "filler", {"1": good_png(), "2": good_png(), "3": bad_png(), "4": b"broken"})
    send(served, "filler", {"5": good_png()}, tags=CHALLENGE)
    served.caught_up(5)
    answer = served.get("lines")
    (line,) = answer["lines"]
    assert line["outcomes"] == {"ok": 2, "not_ok": 1, "not_decidable": 1}
    assert line["causes"] == [["DEFECT", 1], ["UNREADABLE_FRAME", 1]]
    assert line["defects"] == [["surface anomaly", 1]]
    assert (line["version"], line["deadline_ms"]) == (recipe.version, 30_000)
    assert [(each["kind"], each["part_id"]) for each in answer["alarms"]] == [("challenge", "5")]
    assert 'kind="challenge",line="filler"' in served.http.get("/metrics").text


def test_a_frame_comes_as_the_checks_saw_it_and_its_heat_lies_on_the_defect(
    serve, send, recipe, tmp_path
):
    served = serve(recipe)
    for verdict in send(served, "filler", {"bad": bad_image(), "broken": b"broken"}):
        archived(tmp_path / "data", verdict)
    cards = served.caught_up(2)

    def picture(name, kind):
        return served.http.get(f"/api/parts/{cards[name]['id']}/views/0/{kind}")

    assert picture("bad", "frame").headers["x-frame-size"] == f"{WIDTH}x{HEIGHT}"
    assert np.array_equal(pixels(picture("bad", "frame")), bad_image())
    assert pixels(picture("bad", "thumbnail")).max() == 255
    x, y, width, height = SPOT
    opacity = pixels(picture("bad", "heat"))[..., 3]
    assert opacity[y + height // 2, x + width // 2] > 100 and not opacity[:, : x - 8].any()

    assert cards["broken"]["view"] is None
    assert picture("broken", "frame").json() == {"error": "this frame was never decoded"}
    assert picture("broken", "original").content == b"broken"
    assert picture("broken", "original").headers["content-type"] == "application/octet-stream"


def test_history_reviews_and_alarms_outlast_a_restart_and_the_loss_of_the_file(
    serve, send, recipe, tmp_path
):
    with ExitStack() as first:
        served = serve(recipe, within=first)
        (verdict,) = send(served, "filler", {"bad": bad_png()})
        send(served, "filler", {"challenge": good_png()}, tags=CHALLENGE)
        card = served.caught_up(2)["bad"]
        assert mark(served, card, "escape").status_code == 400
        assert mark(served, card, "confirm").is_success
        assert mark(served, card, "false_reject", note="dust").is_success
        with Client(served.address, line="filler") as client:
            assert client.get_verdict("bad") == verdict
    stored = history(FolderStore(tmp_path / "data" / "archive"), verdict)
    assert [(each.mark, each.note) for each in stored] == [
        ("confirm", ""),
        ("false_reject", "dust"),
    ]

    successor = toy_recipe(tmp_path / "successor", deadline_ms=20_000)
    for parts, is_lost in (3, False), (4, True):
        if is_lost:
            shutil.rmtree(tmp_path / "data" / "console")
        with ExitStack() as later:
            served = serve(successor, within=later)
            send(served, "filler", {str(parts): good_png()})
            assert served.caught_up(parts)["bad"]["id"] == card["id"]
            eventually(lambda: served.get("parts", review="false_reject")["parts"])  # noqa: B023
            answer = served.get("lines", span="1h")
            assert answer["lines"][0]["outcomes"]["ok"] == parts - 2
            assert [alarm["kind"] for alarm in answer["alarms"]] == ["challenge"]
            assert served.http.get(f"/api/parts/{card['id']}/views/0/heat").is_success


def test_inspection_goes_on_while_the_console_cannot_write_or_hangs(
    serve, send, recipe, tmp_path, monkeypatch
):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "console").write_text("a file in its folder's way")
    gate = Gate()
    monkeypatch.setattr(Filing, "add", gate.before(Filing.add))
    served = serve(recipe)
    assert send(served, "filler", {"1": good_png()})[0].outcome == OUTCOME_OK
    assert served.http.get("/api/lines").status_code == 503
    with gate.shut():
        (tmp_path / "data" / "console").unlink()
        eventually(lambda: gate.passes)
        assert send(served, "filler", {"2": good_png()})[0].outcome == OUTCOME_OK
    served.caught_up(2)
    eventually(lambda: served.get("status")["failing"] == [])


def test_a_token_sees_and_reviews_only_what_its_roles_and_lines_allow(
    serve, send, recipe, tmp_path
):
    tokens = tmp_path / "tokens.yaml"
    everything = grant(tokens, "all", "inspect", "read", "administer")
    reader = grant(tokens, "reader", "read", lines=["mine"])
    reviewer = grant(tokens, "reviewer", "read", "administer", lines=["mine"])
    blind = grant(tokens, "blind", "inspect", "administer")
    served = serve(recipe, token=everything, security=Security(tokens=tokens))
    mes = Credentials(everything)
    (own,) = send(served, "mine", {"own": bad_png()}, mes, tags={"lot": "L1"})
    send(served, "secret", {"secret-1": bad_png(), "secret-2": b""}, mes, tags={"lot": "Lsecret"})
    send(served, "secret", {"secret-3": good_png()}, mes, tags=CHALLENGE)
    cards = served.caught_up(4)
    archived(tmp_path / "data", own)
    check = json.dumps(served.get("thresholds", line="secret")["checks"][0]["check"])

    def paths(line, card):
        part = f"parts/{card['id']}"
        pictures = [f"{part}/views/0/{kind}" for kind in ("thumbnail", "frame", "heat", "original")]
        trial = f"trial?line={line}&check={check}&threshold=99"
        return [part, f"{part}/reviews", *pictures, f"thresholds?line={line}", trial]

    def ask(token, path, **options):
        headers = {"authorization": f"Bearer {token}" if token else ""}
        method = "POST" if options else "GET"
        return served.http.request(method, f"/api/{path}", headers=headers, **options)

    lists = ["status", "lines", "lines?line=secret", "rollout", "parts?show=all", "parts?text=L"]
    lists += ["parts?line=secret", "parts?text=secret", 'parts?tags={"lot":"Lsecret"}']
    for path in [*lists, *paths("mine", cards["own"])]:
        answers = [ask(token, path) for token in (None, "wrong", blind, reader)]
        assert [each.status_code for each in answers] == [401, 401, 403, 200], path
        assert b"secret" not in answers[-1].content and b"UNREADABLE" not in answers[-1].content
    assert ask(reader, "parts").json()["counts"]["all"] == 1
    assert ask(reader, "status").json()["alarms"] == 0
    assert ask(None, f"status?token={reader}").status_code == 401
    for path in [*paths("secret", cards["secret-1"]), "shadow/abc"]:
        assert ask(reviewer, path).status_code == 404, path

    def review(token, name):
        return ask(token, f"parts/{cards[name]['id']}/reviews", json={"mark": "confirm"})

    assert ask(reader, f"parts/{cards['own']['id']}").json()["marks"] == []
    assert [review(token, "own").status_code for token in (None, blind, reader)] == [401, 403, 403]
    assert review(reviewer, "secret-1").status_code == 404
    assert review(reviewer, "own").json()["by"] == "reviewer"
    assert served.http.get("/api/status", headers={"host": "console.example"}).is_success


def test_without_tokens_no_other_site_or_name_is_answered(serve, send, recipe):
    served = serve(recipe)
    send(served, "filler", {"bad": bad_png()})
    reviews = f"/api/parts/{served.caught_up(1)['bad']['id']}/reviews"
    port, body = served.url.rpartition(":")[2], {"mark": "false_reject"}
    for headers in [
        {"host": f"rebound.example:{port}"},
        {"host": f"127.0.0.1.rebound.example:{port}", "sec-fetch-site": "same-origin"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ]:
        for path in ("/api/lines", "/metrics", reviews):
            assert served.http.get(path, headers=headers).status_code == 403, headers
        assert served.http.post(reviews, json=body, headers=headers).status_code == 403, headers
    as_form = {"content": json.dumps(body), "headers": {"content-type": "text/plain"}}
    assert served.http.post(reviews, **as_form).status_code == 400
    assert served.http.get(reviews).json() == {"reviews": []}

    for host in (f"localhost:{port}", f"[::1]:{port}", "[::1]"):
        assert served.http.get("/api/lines", headers={"host": host}).is_success
    linked = served.http.get("/", headers={"sec-fetch-site": "cross-site"})
    assert "frame-ancestors 'none'" in linked.raise_for_status().headers["content-security-policy"]
    assert served.http.get("/css/%2e%2e/%2e%2e/schema.sql").status_code == 404


def test_a_bad_question_is_refused_in_words(serve, send, recipe):
    served = serve(recipe)
    send(served, "filler", {"bad": bad_png()})
    part = f"parts/{served.caught_up(1)['bad']['id']}"
    for path, status in {
        "lines?span=ever": 400,
        "parts?tags=[": 400,
        'parts?tags={"a":"\\ud800"}': 400,
        f"parts?before={10**30}": 400,
        "parts?limit=100000": 400,
        "parts/x": 400,
        "parts/1": 404,
        f"{part}/views/1/frame": 404,
        f"{part}/views/0/verdict.json": 400,
        "thresholds?line=nowhere": 404,
        "trial?line=filler&check={}&threshold=nan": 400,
        "shadow/..%5C..": 400,
    }.items():
        answer = served.http.get(f"/api/{path}")
        assert answer.status_code == status and answer.json()["error"], path
    for body in ("[", "[]", '{"mark": "confirm", "note": "\\ud800"}', '{"mark": "ok"}', "[" * 9999):
        headers = {"content-type": "application/json"}
        answer = served.http.post(f"/api/{part}/reviews", content=body, headers=headers)
        assert answer.status_code == 400, body
    assert served.http.post(f"/api/{part}/reviews", json={"note": "x" * 10**5}).status_code == 413
