"""The inspector, in a real Chromium against the built server."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.parse
import urllib.request

import contextd
import pytest
from harness.api import call
from harness.providers import Anthropic, OpenAiChat
from harness.server import BINARY, ROOT
from harness.talk import STOCK, Talk, agent, prose
from harness.upstream import CHAT, post
from playwright.sync_api import expect, sync_playwright
from test_credentials import ACME, OTHER
from test_holdout import traffic

LIGHT = ("--embedder_dir=none", "--http_listen=127.0.0.1:0")
MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>'
USER, SESSION = f"安娜 {MARKUP}", "../a?b=1&c#d"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """It fails the test if the page throws, breaks its policy, opens a dialog or loads from elsewhere."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    opened, faults = context.new_page(), []
    opened.on("pageerror", faults.append)
    opened.on("dialog", faults.append)
    opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    opened.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    yield opened
    context.close()
    assert faults == []


def fill(server, client=None):
    client = client or server.client
    definition = agent(budget={"history": 1200}, tool_options={"get_stock": {"max_tokens": 100}})
    call(
        client, "PutAgent", agent_id="shop", agent=definition | {"system": "Now: 2026-03-02T10:00:00Z. " + prose(0, 90)}
    )
    call(client, "PutMemory", user_id=USER, memory={"key": "city", "text": f"住在成都，喜欢吃火锅。{MARKUP}"})
    it = Talk(server, Anthropic(), definition)
    it.session = client.session(USER, SESSION, model=it.provider.model, format="anthropic")
    it.turn(f"Never ship on Fridays. {MARKUP}", calls=1, result=f"{prose(7, 30)} The pallet is mauve. {prose(8, 30)}")
    it.until_folded()
    it.turn("And one more.", session_context="A new visit")
    return it


def view(server, name, **query):
    return f"{server.http_url}/ui/#/{name}?{urllib.parse.urlencode(query)}"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_an_empty_server_shows_a_first_call_that_works(start, page):
    server = start(*LIGHT)
    page.goto(server.http_url)
    subprocess.run(page.locator("pre", has_text="curl").inner_text(), shell=True, check=True, capture_output=True)
    page.reload()
    expect(page.get_by_role("group", name="Calls")).to_contain_text("1in 1 session")
    with urllib.request.urlopen(f"{server.http_url}/ui/") as index:
        assert index.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")


def test_the_replay_that_an_empty_page_suggests_fills_it(start, page):
    server = start(*LIGHT)
    page.goto(server.http_url)
    suggested = page.locator("pre", has_text="contextd replay").inner_text().split()
    subprocess.run([BINARY, *suggested[1:-1], ROOT / "examples/travel.zh.json"], check=True, capture_output=True)
    page.reload()
    expect(region(page, "Costliest sessions")).to_contain_text("travel.zh.json")
    page.get_by_text("What is a fold").click()
    for term in ("Fold", "Record", "Gate"):
        expect(page.get_by_role("term").filter(has_text=term)).to_be_visible()


def test_the_keyboard_leads_from_the_overview_to_why_a_call_forgot_something(start, page):
    def follow(name):
        target = page.get_by_role("link", name=name, exact=True).first
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("link => link === document.activeElement"):
                return page.keyboard.press("Enter")
        pytest.fail(f"the keyboard does not reach {name}")

    server = start(*LIGHT)
    it = fill(server)
    folded = len(it.contexts) - 1
    page.goto(view(server, ""))
    expect(region(page, "Costliest sessions")).to_contain_text(USER)
    follow(SESSION)
    expect(page.locator(".chart canvas")).to_be_visible()
    follow("Folds and cache breaks")
    expect(region(page, "Calls").locator("tbody tr")).to_have_text(
        [re.compile("fold through message.*cache break: a fold"), re.compile("cache break: session context changed")]
    )
    follow(f"Call {folded}")
    expect(region(page, "What the model was sent")).to_contain_text("Record of folded messages")
    expect(region(page, "Since the call before")).to_contain_text("record +")
    expect(region(page, "The full conversation").locator("article").first).to_contain_text(
        f"quotedfolded; the record has some or all of itNever ship on Fridays. {MARKUP}"
    )
    page.get_by_role("searchbox").fill("pallet is mauve")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text(f"to 100; the fold at call {folded} took the message")
    page.get_by_role("button", name="Copy as JSON").press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == it.contexts[folded - 1].reply.request_json
    page.get_by_role("searchbox").fill("Noted")
    page.get_by_role("searchbox").press("Enter")
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"Its score: -?\d+ \(form: "))
    page.goto(view(server, "call", user=USER, session=SESSION, n=2))
    expect(region(page, "The full conversation")).to_contain_text("shortenedtoo long for its slot")
    assert page.locator("main img, main script").count() == 0


def test_a_users_tiers_are_shown_and_a_memory_is_tried_corrected_and_deleted(start, page):
    def stated():
        return [
            each.text for each in call(server.client, "ListMemories", user_id=USER, filter={"key": "city"}).memories
        ]

    server = start(*LIGHT)
    fill(server)
    page.goto(view(server, "users", q="安娜"))
    page.get_by_role("link", name=USER).click()
    expect(region(page, "Raw turns").locator("article").first).to_contain_text("folded")
    page.get_by_role("link", name="Summaries").click()
    expect(page.locator("main")).to_contain_text("Never ship on Fridays.")
    page.get_by_role("link", name="Memories").click()
    for question, outcome in (("谢谢", "small talk"), ("你还记得我喜欢吃什么火锅吗？", "住在成都")):
        page.get_by_label("What this user might ask").fill(question)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(outcome)
    assert len(call(server.client, "ListSessions").sessions) == 1

    page.get_by_label("Search by words or meaning").fill("成都")
    page.keyboard.press("Enter")
    memory = region(page, "Memories").locator("article")
    expect(memory).to_have_count(1)
    memory.get_by_role("button", name="Correct").click()
    page.get_by_label("The memory's text").fill("住在成都高新区。")
    page.get_by_role("button", name="Save").click()
    expect(memory.locator(".text")).to_have_text("住在成都高新区。")
    memory.get_by_role("button", name="Delete", exact=True).click()
    page.keyboard.press("Enter")
    assert stated() == ["住在成都高新区。"]
    memory.get_by_role("button", name="Delete", exact=True).click()
    page.get_by_role("button", name="Delete it").click()
    expect(memory).to_have_count(0)
    assert stated() == []

    server.client.session(USER, "secret").append("I have a tattoo of an eel.", "Please don't remember that.")
    page.reload()
    secret = region(page, "Withheld").locator("article").filter(has_text="eel")
    expect(secret).to_contain_text("the user asked: “Please don't remember that.”")
    expect(region(page, "The person's page")).not_to_contain_text("eel")
    secret.get_by_role("button", name="Restore").click()
    expect(secret).to_have_count(0)
    assert "eel" in call(server.client, "GetPage", user_id=USER).text


def test_the_doctor_shows_an_agents_findings_and_those_of_past_calls(start, page):
    server = start(*LIGHT)
    fill(server)
    page.goto(view(server, "doctor"))
    expect(region(page, "In its past calls")).to_contain_text("broke the cache once")
    page.get_by_label("Agent").select_option("shop")
    expect(region(page, "In its prompt, tools and budgets")).to_contain_text("volatile prefix")


def test_a_key_shows_its_own_tenant_and_no_other(start, page, tmp_path):
    def enter(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    (tmp_path / "keys").write_text(json.dumps({"tenants": {"acme": {"keys": [ACME]}, "other": {"keys": [OTHER]}}}))
    server = start(*LIGHT, f"--keys_file={tmp_path}/keys")
    with contextd.Client(server.address, api_key=ACME, timeout=60) as client:
        fill(server, client)
    page.goto(address := view(server, "call", user=USER, session=SESSION, n=1))
    enter("not-a-key-0123456789")
    expect(page.locator("main")).to_contain_text("That key was not accepted.")
    enter(OTHER)
    expect(page.get_by_role("alert")).to_contain_text("has no session")
    for name, nothing in (("", "No calls yet"), ("sessions", "No session matches"), ("users", "No user matches")):
        page.goto(view(server, name))
        expect(page.locator("main")).to_contain_text(nothing)
    expect(page.get_by_role("banner")).to_contain_text("tenant: other")
    page.goto(address)
    page.get_by_role("button", name="Forget the key").click()
    enter(ACME)
    expect(region(page, "What the model was sent")).to_contain_text("Never ship on Fridays.")
    assert page.url == address


def test_lists_are_paged_and_a_session_of_5000_calls_is_drawn_in_either_theme(start, page):
    server = start(*LIGHT)
    session = server.client.session("u", "long", model="gpt-4o")
    options = {"agent": {"budget": {"history": 600}}, "recall": "RECALL_MODE_NEVER", "turn": {"do_not_remember": True}}
    for n in range(5000):
        session.assemble(f"Step {n}.", **options)
    for n in range(50):
        server.client.session("u", f"short {n}").append("Hello")
    page.goto(view(server, "sessions"))
    page.get_by_role("link", name="Next page").click()
    page.get_by_role("link", name="long").click()
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        expect(page.get_by_role("img", name="5,000 calls").locator("canvas")).to_be_visible()
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    out, plot = page.get_by_role("button", name="Zoom out"), page.locator(".u-over")
    expect(out).to_be_disabled()
    plot.drag_to(plot, source_position={"x": 20, "y": 50}, target_position={"x": 120, "y": 50})
    out.click()
    expect(out).to_be_disabled()
    plot.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile(r"Call 2,[45]\d\d"))
    page.goto(view(server, "call", user="u", session="long"))
    expect(region(page, "The full conversation").locator("article").last).to_contain_text("Step 4999.")


def test_replay_serves_the_inspector_on_a_log_and_leaves_nothing_behind(page, tmp_path):
    command = [BINARY, "replay", ROOT / "examples/travel.zh.json", "--serve", "--embedder_dir=none"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as replay:
        try:
            page.goto(next(line.split()[-1] for line in replay.stdout if "The inspector is at" in line))
            page.get_by_role("link", name="1-travel.zh.json", exact=True).click()
            page.get_by_role("link", name="Open the last call").click()
            expect(region(page, "What the model was sent")).to_contain_text(re.compile(r"[\u4e00-\u9fff]"))
        finally:
            replay.send_signal(signal.SIGINT)
    assert replay.returncode == 0 and list(tmp_path.iterdir()) == []


def test_next_call_holds_still_and_a_change_of_tools_or_parameters_can_be_read(proxy, page):
    server, messages = proxy(), []
    for n, (warmth, about) in enumerate(
        [(0, "Counts."), (0, "Counts."), (0.7, "Counts crates."), (0.7, "Counts crates.")]
    ):
        messages.append({"role": "user", "content": f"Step {n}."})
        tools = [{"type": "function", "function": STOCK | {"description": about}}]
        body = {"model": "gpt-4o", "messages": messages, "temperature": warmth, "tools": tools}
        messages.append(post(server, CHAT, body).body["choices"][0]["message"])
    (session,) = call(server.client, "ListSessions").sessions
    page.goto(view(server, "call", user=session.user_id, session=session.session_id, n=1))
    expect(region(page, "What the model was sent")).to_contain_text("temperature: 0")
    place, held = page.get_by_role("link", name="Next call").bounding_box(), []
    page.route("**/GetCall", lambda route: held.append(route))
    for number in (2, 3):
        page.mouse.click(place["x"] + 5, place["y"] + 5)
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Call {number}")
    page.unroute("**/GetCall")
    page.reload()
    changes = region(page, "Since the call before")
    expect(changes).to_contain_text("Tools redefined: get_stock.temperature is 0.7, and was 0.")
    expect(changes).not_to_contain_text("All that was sent before")
    page.locator("summary", has_text="get_stock").click()
    expect(page.get_by_text('"description": "Counts crates."')).to_be_visible()


def test_a_link_to_a_message_scrolls_to_it_and_long_lists_of_values_are_closed(start, page):
    server = start(*LIGHT)
    it = Talk(server, OpenAiChat(), agent(budget={"history": 1500}))
    for n in range(30):
        it.turn(f"Find parcel {n}.", calls=1, result=json.dumps({"parcel_id": f"PX-{7000 + n}", "note": prose(n, 3)}))
    who = {"user": it.key["user_id"], "session": it.key["session_id"]}
    page.goto(view(server, "call", **who, q="Find parcel 17."))
    for _ in range(2):
        page.get_by_role("link", name="Message 69").click()
        expect(page.locator(".sought", has_text="Find parcel 17.")).to_be_in_viewport()
    page.goto(view(server, "user", **who, tier="summaries"))
    page.get_by_text("from folded messages").click()
    expect(page.locator("details.card li")).to_have_count(12)


def test_memories_are_found_in_their_namespace_and_edits_do_what_they_seem_to(start, page):
    def put(**memory):
        call(server.client, "PutMemory", user_id="u", memory={"memory_namespace": "work"} | memory)

    server = start(*LIGHT)
    for text in ("My desk is in Oslo.", "My desk is in Bergen."):
        put(key="desk", text=text)
    put(text="My badge is green.")
    page.goto(view(server, "user", user="u", tier="memories", ask="Where is my desk?"))
    page.get_by_label("Namespace").select_option("work")
    memories = region(page, "Memories").locator("article")
    expect(page.get_by_role("status")).to_contain_text("Bergen")
    memories.first.get_by_role("button", name="Correct").click()
    page.get_by_label("The memory's text").fill("My desk is in Tromsø.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Tromsø")
    expect(memories.locator(".text")).to_have_text(["My desk is in Tromsø.", "My badge is green."])
    memories.first.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("button", name="Go back to “My desk is in Oslo.”")).to_be_visible()
    page.get_by_role("button", name="Delete it, and 1 earlier value").click()
    expect(memories.locator(".text")).to_have_text(["My badge is green."])
    page.get_by_label("Search by words or meaning").fill("zeppelin")
    page.keyboard.press("Enter")
    expect(region(page, "Memories")).to_contain_text("No memory matches.")


def test_the_gate_box_uses_the_sessions_agent_and_the_doctor_its_model(start, page):
    server = start(*LIGHT)
    call(server.client, "PutAgent", agent_id="blank", agent=agent(budget={"retrieved": 0}))
    server.client.session("u", "s", agent_id="blank", model="claude-sonnet-4-5").assemble("I live in Oslo.")
    page.goto(view(server, "user", user="u", tier="memories", ask="Where do I live?"))
    expect(page.get_by_role("status")).to_contain_text("recall is off")
    page.goto(view(server, "doctor", agent="blank"))
    expect(page.locator("main")).to_contain_text("Judged for claude-sonnet-4-5")
    page.goto(view(server, "doctor", agent="blnak"))
    expect(page.get_by_role("alert")).to_contain_text("blnak")


def test_the_overview_compares_a_holdout_and_the_doctor_reads_shadow_calls_and_warnings(proxy, upstream, page):
    server = proxy("--proxy_holdout=0.5")
    traffic(server, upstream, range(4))
    page.goto(view(server, ""))
    expect(region(page, "Against the holdout")).to_contain_text("too little to tell")
    server = proxy("--proxy_shadow")
    system = {"role": "system", "content": f"Now: 2026-03-02T10:00:00Z. {prose(0, 90)}"}
    post(server, CHAT, {"model": "gpt-4o", "messages": [system, {"role": "user", "content": "Hello."}]})
    page.goto(view(server, "doctor"))
    expect(region(page, "In its past calls")).to_contain_text(re.compile("1 call of 1 session.*volatile prefix"))
