"""The page, in a real browser."""

import csv
import json
import re
import shutil
import sys

import pytest
from playwright.sync_api import sync_playwright
from support.files import write_jsonl

from agentfootprint.cli.main import run
from agentfootprint.report.words.findings import TITLES

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Chart text that the edge of its picture cuts off.
CLIPPED = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const [a, b] = [text, text.closest("svg")].map(e => e.getBoundingClientRect());
    return a.width && (a.left < b.left - 1 || a.right > b.right + 1);
}).map(text => text.textContent)"""
# Whatever scrolls sideways, or cuts off its label.
OVERFLOWING = """() => [...document.querySelectorAll("html, .scrolls, .box")]
    .filter(each => each.scrollWidth > each.clientWidth).map(each => each.textContent)"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    def open_page(path, width=1100, scheme="light"):
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(path.as_uri())
        assert (requests, complaints) == ([path.as_uri()], [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CLIPPED) == []
        return page

    return open_page


def brightness(page, selector, name):
    colour = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{name}")
    return sum(map(int, colour.strip("rgb()").split(","))) / 3


def test_a_benchmarks_page_in_light_and_dark_and_on_a_phone(results, visit):
    assert run(["report", str(results), "--runs-per-day", "10000"]) == 0
    for width, scheme in ((1100, "light"), (360, "dark")):
        page = visit(results / "report.html", width, scheme)
        paper = brightness(page, "body", "backgroundColor")
        assert (paper > 200) == (scheme == "light")
        assert abs(paper - brightness(page, "svg:visible text", "fill")) > 150
        assert page.locator("svg:visible text").first.bounding_box()["height"] >= 9
        assert page.locator("svg:visible").count() == page.locator("figure").count()
    assert set(page.locator("figure h3").all_inner_texts()) == {
        "What the bytes are",
        "How often the same thing is stored",
        "Bytes against reconstructability",
        "Archived size",
        "Bytes by rounds, on log scales",
    }
    leader = page.locator("tbody tr").first.locator("td").all_inner_texts()
    assert leader[0] == "langgraph"
    assert "5.35 MB" in leader  # The paper's.
    alpha = json.loads((results / "results.json").read_text())["growth"]["langgraph"]["alpha"]
    assert page.locator("svg:visible").get_by_text(f"langgraph, α = {alpha:.2f}").count() == 1
    assert "Across a fleet" in page.locator("h2").all_inner_texts()


@pytest.mark.parametrize("width", [1280, 390])
def test_a_benchmarks_first_screen_says_who_stores_most_and_least(results, visit, width):
    assert run(["report", str(results)]) == 0
    page = visit(results / "report.html", width)
    lead = page.locator("header article")
    assert lead.bounding_box()["y"] + lead.bounding_box()["height"] < 800
    for words in (
        "langgraph stores 16.0× as much as openai-agents",
        "Least, of those that store anything: openai-agents, 344 kB. Resuming was not tested.",
        "Stores nothing: smolagents.",
        "The conversation cannot be read back (R 0).",
        "R: reconstructability",
    ):
        assert words in lead.inner_text()
    page.get_by_text("Where each trial came from").click()
    assert page.locator("details tbody tr").last.inner_text().count("unknown") == 4


@pytest.fixture
def threads_page(stores, tmp_path):
    store = stores / "current/langgraph-three-threads"
    assert run(["scan", str(store), "--jobs=1", "--html", str(tmp_path / "scan.html")]) == 0
    return tmp_path / "scan.html"


@pytest.mark.parametrize("width", [1280, 390])
def test_the_first_screen_has_the_cause_and_a_command_to_copy(threads_page, visit, width):
    page = visit(threads_page, width)
    lead = page.locator("header article")
    assert lead.locator("h2").inner_text().startswith(TITLES["history-resaved"])
    assert re.search(r"10\.\d MB", lead.locator(".gain").inner_text())
    assert not re.search(r"\b(R|α|echo|residue|channel|zstd)\b", page.inner_text("header"))
    first = lead.get_by_role("button").first.bounding_box()
    assert first["y"] + first["height"] < 800
    for command, name in zip(lead.locator(".command").all(), ("migrate", "prune"), strict=True):
        command.get_by_role("button").click()
        command.get_by_text("Copied").wait_for()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == command.locator("code").text_content()
        assert copied.startswith(f"agentfootprint {name} ")
    assert "COUNTER" not in page.content()


def test_one_drills_to_a_field_by_keyboard_or_by_pointer_on_a_phone(threads_page, visit):
    page = visit(threads_page, 390)
    rows, trail = page.locator(".explorer tbody tr"), page.locator(".explorer nav button")
    page.locator("summary").click()
    for name in ("fat", "checkpoints"):
        rows.get_by_role("button", name=name, exact=True).press("Enter")
        assert page.evaluate("document.activeElement.textContent") == name
        assert page.evaluate(OVERFLOWING) == []
    field, size, _ = rows.first.locator("td").all_inner_texts()
    assert field.startswith("checkpoint.channel_values.messages[][].content\n")
    assert size == "3.76 MB"
    trail.first.click()
    assert page.evaluate(OVERFLOWING) == []
    page.locator(".icicle .box", has_text="long").click()
    assert trail.all_inner_texts() == ["Whole store", "long"]


def test_a_healthy_store_is_called_healthy(stores, visit, tmp_path):
    store = stores / "file-qa/openai-agents"
    assert run(["scan", str(store), "--html", str(tmp_path / "scan.html")]) == 0
    page = visit(tmp_path / "scan.html", 390)
    assert page.inner_text("header h2").strip() == "This store is healthy"
    assert page.locator(".command").count() == 0


def test_a_scan_that_the_first_release_saved_has_a_page(results, visit):
    footprint = json.loads((results / "results.json").read_text())["trials"][0]["footprint"]
    (results / "results.json").write_text(json.dumps(footprint))
    assert run(["report", str(results)]) == 0
    page = visit(results / "report.html", 390)
    assert footprint["findings"][0]["remedy"] in page.inner_text("header article")
    assert footprint["breakdown"][0]["name"] in page.inner_text(".explorer tbody")


def test_a_runs_page(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = [sys.executable, "-c", "open('left.txt', 'w').write('x' * 5000)"]
    assert run(["run", "--fresh-home", "--html", "run.html", "--", *command]) == 0
    page = visit(tmp_path / "run.html")
    assert "5.00 kB in 1 file" in page.locator("header").inner_text()
    assert page.locator(".explorer th").first.inner_text() == "Session"
    assert "Exit code" in page.locator("main").inner_text()


@pytest.fixture
def study_page(tmp_path, capsys):
    """Studies a table, and gives its page and its submissions from left to right."""

    def make(table):
        assert run(["study", str(table), "--json", "--html", str(tmp_path / "study.html")]) == 0
        submissions = json.loads(capsys.readouterr().out)["submissions"]
        submissions.sort(key=lambda each: (each["volume"], each["resolved"]))
        return tmp_path / "study.html", [each["name"] for each in submissions]

    return make


@pytest.mark.parametrize("width", [1280, 390])
def test_a_studys_first_screen_answers_its_title(visit, study_page, swebench_table, width):
    page = visit(study_page(swebench_table)[0], width)
    lead = page.locator("header article")
    assert lead.inner_text().startswith("There is no clear link between storing more and resolving")
    assert "28 submissions that resolve 65 to 75%, the largest stores 134×" in lead.inner_text()
    assert lead.bounding_box()["y"] + lead.bounding_box()["height"] < 600
    assert page.locator(".headlines strong").all_inner_texts()[:3] == ["108", "1,617×", "0.080"]
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate(OVERFLOWING) == []
    for figure in ("τ_b is 0.137", "τ_b 0.029", "τ_b 0.045"):
        assert figure in page.inner_text("main")


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_every_dot_is_named_by_keyboard_and_by_pointer(visit, study_page, swebench_table, width):
    path, names = study_page(swebench_table)
    page = visit(path, width)
    named = page.locator(".tip:visible b")
    page.keyboard.press("Tab")
    for name in names:
        assert named.all_inner_texts() == [name]
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Escape")
    assert named.count() == 0
    page.locator("svg:visible").scroll_into_view_if_needed()
    boxes = page.locator("svg:visible [id=dots] use").evaluate_all(
        "dots => dots.map(dot => dot.getBoundingClientRect().toJSON())"
    )
    assert [box["x"] for box in boxes] == sorted(box["x"] for box in boxes)
    for name, box in zip(names, boxes, strict=True):
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert name in named.all_inner_texts()
        tip = page.locator(".tip:visible").bounding_box()
        assert 0 <= tip["x"] <= width - tip["width"]
        assert 0 <= tip["y"] <= 800 - tip["height"]


def test_dots_that_coincide_are_all_named_and_as_text(visit, study_page, hostile, tmp_path):
    with (tmp_path / "table.csv").open("w", newline="") as table:
        table.write("submission,resolved,instances,bytes,mapped_instances,mapped_bytes\n")
        for name, resolved, size in ((hostile, 1, 100), ("twin", 1, 100), ("far", 7, 9000)):
            csv.writer(table).writerow([name, resolved, 10, size, 10, size])
    page = visit(study_page(tmp_path / "table.csv")[0], 390)
    page.locator("svg:visible [id=dots] use").first.click(force=True)
    first, second = page.locator(".tip:visible p").all_inner_texts()
    assert "<img src=x onerror=alert(1)> $x^$" in first
    assert second == "twin\n10.0% resolved, 10 B an instance"
    assert page.locator("img").count() == 0
    page.keyboard.press("End")
    assert page.locator(".tip:visible b").all_inner_texts() == ["far"]


def test_names_and_content_stay_text(hostile_results, hostile, visit, tmp_path):
    write_jsonl(tmp_path / "store" / hostile, [{hostile: f"</td><script>{hostile * 9}"}] * 50)
    scan = ["scan", str(tmp_path / "store"), "--by", "file,path", "--show-content"]
    assert run([*scan, "--html", str(tmp_path / "scan.html")]) == 0
    assert run(["report", str(hostile_results)]) == 0
    for path in (tmp_path / "scan.html", hostile_results / "report.html"):
        page = visit(path)
        assert page.locator("img").count() == 0
        assert page.locator("script").count() == 1  # The page's own.
        assert "<img src=x onerror=alert(1)> $x^$" in page.locator("table").first.inner_text()
        assert "\x1b" not in path.read_text()
