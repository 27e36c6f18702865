"""The console, in headless Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from sluice.engine.serving.feeds import PathFeed
from sluice.engine.serving.replica import Replica
from tests.support import ZORBLAT, batch, example

CHROMIUM = shutil.which("chromium")
MARKUP = '<img src=x onerror="window.ran=1"><b>bold</b>'

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, serve):
    """Opens a server's console. No script may fail, or reach for anything but that server."""
    pages, faults = [], []

    def visit(client, **options):
        page, home = browser.new_page(**options), str(client.base_url)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent))
        page.goto(home)
        expect(page.locator("#holdings")).to_contain_text("version")
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []


def say(page, text):
    page.get_by_label("Utterance").fill(text)
    expect(page.locator("#sentence")).to_have_text(text)


def drag_over(page, words):
    """Select words of the sentence with the mouse."""
    left, right, height = page.evaluate(
        """words => {
          const texts = document.createTreeWalker(document.getElementById("sentence"), 4);
          while (texts.nextNode() && !texts.currentNode.data.includes(words));
          const range = new Range(), at = texts.currentNode.data.indexOf(words);
          range.setStart(texts.currentNode, at);
          range.setEnd(texts.currentNode, at + words.length);
          const box = range.getBoundingClientRect();
          return [box.left + 1, box.right - 1, box.top + box.height / 2];
        }""",
        words,
    )
    page.mouse.move(left, height)
    page.mouse.down()
    page.mouse.move(right, height, steps=3)
    page.mouse.up()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def teach(page):
    with page.expect_response(re.compile("/parse")):
        press(page, "Teach this")


def test_a_correction_after_an_emoji_holds_at_once_and_can_be_undone(visit, client, engine):
    page, text = visit(client), "🚕👩‍👩‍👧 a cab from oslo to New Leeds now"
    say(page, text)
    page.get_by_label("Intent", exact=True).fill("taxi")
    while page.locator("#slots button").count():
        page.locator("#slots button").first.click()
    for words, slot in (("oslo", "from"), ("New Leeds ", "to")):
        drag_over(page, words)
        page.get_by_label("Slot", exact=True).fill(slot)
        press(page, "Mark")
    teach(page)

    expect(page.locator("#intents [aria-pressed=true]")).to_have_text("taxi100%")
    expect(page.locator("#sentence mark")).to_have_text(["oslo", "New Leeds"])
    [held] = engine.archive.search("taxi")
    assert [text[slot.start : slot.end] for slot in held.slots] == ["oslo", "New Leeds"]
    assert engine.archive.least_certain() == []
    assert client.post("/parse", json={"text": text}).json()["intent"] == {"name": "taxi", "p": 1}
    press(page, "Undo")
    expect(page.locator("#intents")).not_to_contain_text("taxi")
    assert engine.archive.search("taxi") == []


def test_teaching_the_same_words_again_replaces_the_first_correction(visit, client, engine):
    page = visit(client)
    say(page, "who invented jazz")
    page.get_by_label("Intent", exact=True).fill("trivia")
    teach(page)
    expect(page.locator("#intents [aria-pressed=true]")).to_have_text("trivia100%")
    press(page, "None fits")
    teach(page)
    expect(page.locator("#abstains")).to_be_visible()
    assert [held.out_of_scope for held in engine.archive.search("who invented")] == [True]


def test_the_queue_is_worked_through_with_each_list_and_context(visit, client, engine):
    heard = {"nbest": [{"text": "tie food", "p": 0.7}], "context": ['confirm(food="pad thai")']}
    client.post("/parse", json=[heard, heard, {"text": "qwv plorx"}])
    page = visit(client)
    rows = page.locator("#entries li")
    expect(rows).to_have_count(2)
    rows.filter(has_text="qwv").get_by_role("button", name="Dismiss").click()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("2 times")
    press(page, "tie food")
    page.get_by_label("Transcript").fill("thai food")
    expect(page.locator("#sentence")).to_have_text("thai food")
    page.get_by_label("Act", exact=True).fill('inform(food="thai")')
    press(page, "Add")
    teach(page)
    expect(rows).to_contain_text("Nothing to review")
    expect(page.locator("#acts [aria-pressed=true]")).to_have_text('inform(food="thai")100%')
    [held] = client.get("/examples?q=thai").json()
    assert heard.items() <= held.items()


def test_an_example_is_found_relabelled_and_retracted(visit, client, engine):
    engine.learn(ZORBLAT)
    page = visit(client)
    page.get_by_role("tab", name="Examples").click()
    page.get_by_label("Search examples").fill("Zorb")
    expect(page.locator("#entries mark")).to_have_text(["zorblat"])
    press(page, "order a zorblat")
    expect(page.locator("#sentence mark")).to_have_text(["zorblat"])
    page.get_by_label("Intent", exact=True).fill("buy")
    teach(page)
    held = engine.archive.example("z")
    assert (held.intent, held.slots[0].slot) == ("buy", "drink")
    press(page, "Retract")
    expect(page.locator("#entries")).to_have_text("No example matches.")
    assert engine.archive.example("z") is None


def test_users_text_stays_text_everywhere(visit, client, engine):
    engine.learn(example("say {}", MARKUP, MARKUP, MARKUP, id=MARKUP, pin=True))
    engine.process(batch({"text": MARKUP, "intent": [MARKUP]}, {"text": MARKUP}))
    engine.note(MARKUP, MARKUP)
    page = visit(client, bypass_csp=True)
    say(page, f"say {MARKUP}")
    for part in ("#notes", "#intents", "#slots"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    for tab, sign in (("Least certain", "Dismiss"), ("Examples", "Retract"), ("Rejected", "test:")):
        page.get_by_role("tab", name=tab).click()
        expect(page.locator("#entries")).to_contain_text(sign)
        expect(page.locator("#entries")).to_contain_text("<b>bold</b>")
        assert page.locator("b, img[src=x]").count() == 0
    assert page.evaluate("window.ran") is None


def test_a_refused_example_is_explained_and_the_figures_move(visit, client, engine):
    page = visit(client)
    say(page, "play some jazz")
    page.get_by_label("Act", exact=True).fill("not an act")
    press(page, "Add")
    press(page, "Teach this")
    expect(page.get_by_role("status")).to_contain_text("acts[0]")
    engine.rebuild()
    engine.report_lag("turns[0]", 1200)
    for title, value in (("Rejected messages", "1"), ("Rebuilds", "1"), ("Lag", "1,200")):
        expect(page.locator(".tile", has_text=title).locator("strong")).to_have_text(value)


def test_a_replica_behind_a_token_parses_and_offers_no_teaching(visit, serve, engine, tmp_path):
    engine.export(tmp_path / "model.sluice")
    client = serve(Replica(PathFeed(tmp_path / "model.sluice"), every=None), "secret")
    page = visit(client, http_credentials={"username": "", "password": "secret"})
    say(page, "play some jazz")
    expect(page.locator("#sentence mark")).to_have_text(["jazz"])
    expect(page.locator("#teach")).to_be_hidden()


def test_a_real_page_of_another_origin_cannot_teach(browser, serve, client, engine, open_engine):
    with browser.new_page(bypass_csp=True) as page:
        page.goto(str(serve(open_engine()).base_url))
        page.evaluate(
            """([url, correction]) => {
              const body = JSON.stringify(correction);
              return fetch(url, { method: "POST", mode: "no-cors", body }).then(() => {});
            }""",
            [str(client.base_url.join("/learn")), ZORBLAT],
        )
    assert 'code="403",path="/learn"' in client.get("/metrics").text
    assert engine.status().version == 60
