"""A store over time: what began to grow, when, and the day on which it reaches a size."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.daily_scans import FIRST_NIGHT, live_a_day, month, resize, save_scan

from agentfootprint import scan
from agentfootprint.measure.footprint import Interval, Share
from agentfootprint.results.trends.places import Places
from agentfootprint.results.trends.scans import SavedScans, as_scan
from agentfootprint.results.trends.trend import find_trend

MB = 10**6


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    month(folder / "leaking", folder / "leaking-scans", leak_from=19)
    month(folder / "steady", folder / "steady-scans")
    return folder


@pytest.fixture
def trend(as_json):
    return lambda *words: as_json("report", *words)["trend"]


@pytest.fixture
def trend_of():
    """The trend of 30 days, from a function that gives the files' sizes on each."""
    real = scan("store", quick=True, isolate=False)

    def footprint(day, sizes, doubt):
        rows = [
            Share(name, size, "file", interval=doubt and Interval(size - doubt, size + doubt))
            for name, size in sizes.items()
        ]
        return replace(
            real,
            bytes=replace(real.bytes, total=sum(sizes.values())),
            breakdown=rows,
            parameters=real.parameters | {"time": FIRST_NIGHT + (day - 1) * 86_400},
        )

    def find(sizes_on, size=None, days=range(1, 31), doubt=None):
        footprints = [footprint(day, sizes_on(day), doubt) for day in days]
        scans = [as_scan("scan", each) for each in footprints]
        return find_trend(SavedScans(scans, footprints[-1], []), size)

    return find


def found(trend):
    return [(each.place, each.began[5:], each.ended and each.ended[5:]) for each in trend.unusual]


def test_a_planted_leak_is_reported_with_its_day_and_place(months, trend):
    (leak,) = trend(months / "leaking-scans")["unusual"]
    assert (leak["place"], leak["began"], leak["ended"]) == (
        "agent.db › traces",
        "2026-03-19",
        None,
    )
    assert leak["bytes_per_day"] - leak["usual_bytes_per_day"] == pytest.approx(61_440, rel=0.1)


def test_steady_growth_is_not_reported_and_daily_logs_are_one_place(months, trend):
    steady = trend(months / "steady-scans")
    assert steady["unusual"] == []
    places = {each["place"]: each for each in steady["places"]}
    assert {"agent.db › messages", "agent.db › traces", "logs/*.log"} <= set(places)
    # Each scan named only its ten largest files, and a part must not pass for the whole.
    logs = places["logs/*.log"]["bytes"]
    assert logs[8] == sum(file.stat().st_size for file in months.glob("steady/logs/*-0?.log"))
    assert logs[-1] is None
    assert "larger --top" in steady["warnings"][0]
    assert not places["agent.db › messages"]["estimated"]


def test_check_fails_on_the_leak_and_passes_steady_growth(months, cli):
    latest = months / "leaking-scans/030.json"
    code, text = cli("check", latest, "--trend", latest.parent)
    assert code == 1
    assert "agent.db › traces" in text
    assert "since 2026-03-19" in text
    assert cli("check", latest.with_name("018.json"), "--trend", latest.parent)[0] == 0
    steady = months / "steady-scans"
    assert cli("check", steady / "030.json", "--trend", steady)[0] == 0
    code, text = cli("check", steady / "008.json", "--trend", steady)
    assert code == 1
    assert "it takes 9 scans" in text


def test_check_scans_a_store_as_its_saved_scans_were(months, cli, monkeypatch):
    shutil.copytree(months / "steady", "steady")
    Path("pyproject.toml").write_text(f"[tool.agentfootprint]\ntrend = '{months}/steady-scans'")
    monkeypatch.setattr("time.time", lambda: FIRST_NIGHT + 30 * 86_400)
    live_a_day("steady", 31)
    assert cli("check", "steady")[0] == 0
    live_a_day("steady", 31, leak_rows=300)
    code, text = cli("check", "steady")
    assert code == 1
    assert "agent.db › traces" in text
    code, text = cli("check", "store")
    assert code == 2
    assert "folder of their own" in text


@pytest.mark.parametrize(
    ("sizes_on", "expected"),
    [
        (lambda d: {"a": 9 * MB}, []),
        (lambda d: {"a": int(50 * MB * 1.03**d)}, []),
        (lambda d: {"a": (30 + d % 7) * MB}, []),
        (lambda d: {"a": (50 + d - 30 * (d > 12)) * MB}, []),
        (lambda d: {"a": max(50 - 2 * d, 20) * MB}, []),
        (lambda d: {"a": 900 * MB, "b": 1000 * max(d - 15, 1)}, []),
        (lambda d: {"old" if d < 20 else "new": (50 + d) * MB}, []),
        (lambda d: {chr(96 + n) * 2: (1 + n % 3) * MB for n in range(1, d + 1)}, []),
        (lambda d: {"a": (50 + d + 20 * (d >= 12)) * MB}, [("a", "03-12", "03-12")]),
        (lambda d: {"a": d * MB, "b": max(d - 21, 0) * MB}, [("b", "03-22", None)]),
        (lambda d: {"a": (d + 3 * min(max(d - 11, 0), 6)) * MB}, [("a", "03-12", "03-17")]),
        (
            lambda d: {"a": (50 + d - 30 * (d > 12) + 2 * max(d - 19, 0)) * MB},
            [("a", "03-20", None)],
        ),
        (
            lambda d: {"a": (d + 90 * (d >= 10) + 2 * max(d - 24, 0)) * MB},
            [("a", "03-10", "03-10"), ("a", "03-25", None)],
        ),
        (
            lambda d: {"a": 9 * MB, "(others)": max(d - 14, 0) * MB},
            [("the whole store", "03-15", None)],
        ),
    ],
    ids=[
        *("still", "compounding", "pruned weekly", "pruned once", "stops shrinking", "slight"),
        *("renamed", "a new name each day", "leap", "new place", "mended", "after a prune"),
        *("after a leap", "among the unnamed"),
    ],
)
def test_what_counts_as_unusual(trend_of, sizes_on, expected):
    assert found(trend_of(sizes_on)) == expected


def test_missed_nights_and_extra_scans_are_not_growth(trend_of):
    days = [*range(1, 12), *range(20, 30), 29.01, 29.5, 30]
    trend = trend_of(lambda day: {"a": int(day * MB)}, days=days)
    assert (trend.unusual, trend.total.bytes_per_day) == ([], MB)


def test_a_shift_within_a_samples_interval_is_not_growth(trend_of):
    def sizes_on(day):
        shift = 3 * MB * (day > 20)
        return {"a": 50 * MB + shift, "b": 50 * MB}

    assert found(trend_of(sizes_on)) == [("a", "03-21", "03-21")]
    # The total is exact, and so still tells.
    assert found(trend_of(sizes_on, doubt=2 * MB)) == [("the whole store", "03-21", "03-21")]


def test_a_place_that_comes_out_of_the_others_has_not_leapt(trend_of):
    def sizes_on(day):
        return {"a": 90 * MB, "b" if day > 20 else "(others)": (20 + day) * MB}

    trend = trend_of(sizes_on)
    assert trend.unusual == []
    assert (trend.places[0].bytes[19:21], trend.places[0].bytes_per_day) == ([None, 41 * MB], MB)


@pytest.mark.parametrize(
    ("megabytes_on", "day", "why_not"),
    [
        (lambda d: 60 + d, "2026-04-09", None),
        (lambda d: 20 + d + 4 * max(d - 25, 0), "2026-04-05", None),
        (lambda d: 100 + d - 40 * (d > 20), "2026-04-09", None),
        (lambda d: 80 + d, "2026-03-20", None),
        (lambda d: 50 + d % 7, None, "the store is not growing"),
        (lambda d: 1 + d / MB, None, "it is over 100 years away"),
    ],
    ids=["steady", "since a leak", "pruned once", "reached", "pruned weekly", "far off"],
)
def test_the_day_on_which_a_size_is_reached(trend_of, megabytes_on, day, why_not):
    forecast = trend_of(lambda d: {"a": round(megabytes_on(d) * MB)}, 100 * MB).forecast
    assert (forecast.day, forecast.unavailable) == (day, why_not)


def test_minutes_are_not_stretched_into_a_daily_rate(trend_of):
    trend = trend_of(lambda day: {"a": int(day * MB)}, 100 * MB, days=[1, 1.001])
    assert (trend.total.bytes_per_day, trend.forecast.day) == (None, None)


def test_a_forecasts_range_holds_the_day_that_comes(months, trend):
    files = sorted((months / "steady-scans").glob("*.json"))
    size = json.loads(files[-1].read_text())["bytes"]["total"]
    forecast = trend(*files[:15], "--forecast", size, "--csv", "a.csv")["forecast"]
    assert "2026-03-20" < forecast["earliest"] <= "2026-03-30" <= forecast["latest"] < "2026-04-20"


def test_sessions_and_ages_are_not_places():
    def session(name):
        return Share(name, 10, "session", [Share("writes", 10, "table")])

    real = scan("store", quick=True, isolate=False)
    rows = [session("a"), session("b"), Share("(others)", 5, "session")]
    assert Places(replace(real, breakdown=rows)).size(("writes",)) == (20, 20, 25)


def test_a_folder_as_people_keep_it(months, trend, cli):
    scans = Path(shutil.copytree(months / "leaking-scans", "scans"))
    expected = trend(months / "leaking-scans")
    (scans / "older").mkdir()
    (scans / "001.json").rename(scans / "older/zzz.JSON")
    shutil.copy(scans / "005.json", scans / "005 copy.json")
    (scans / "006.json").write_text((scans / "006.json").read_text(), "utf-16")
    (scans / "._007.json").write_bytes(b"\0\5\26\7")
    (scans / "notes.txt").write_text("hello")
    assert trend(scans) == expected
    (scans / "031.json").touch()
    incomplete = json.loads((scans / "010.json").read_text()) | {"complete": False}
    incomplete["bytes"]["total"] = 1
    (scans / "010.json").write_text(json.dumps(incomplete))
    code, text = cli("report", scans, "--csv", "scans.csv")
    assert code == 0
    assert "traces began to grow on 2026-03-19" in text
    assert "031.json is empty" in text
    assert "1 incomplete scan, most recently on 2026-03-10" in text
    rows = list(csv.DictReader(Path("scans.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["time"]) == (30, "2026-03-01T02:00:00+00:00")


def test_scans_with_another_breakdown_give_only_their_totals(trend):
    for day in range(1, 13):
        resize("store/agent.log", (day + 5 * max(day - 10, 0)) * 10_000)
        save_scan("store", "scans", day, by="table" if day < 9 else "file")
    found = trend("scans")
    assert [(each["place"], each["began"]) for each in found["unusual"]] == [
        ("the whole store", "2026-03-11")
    ]
    assert found["places"][0]["bytes"][7:9] == [None, 90_000]
    assert "8 scans with another breakdown" in found["warnings"][0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report store", "holds no saved scans"),
        ("report broken", "No file is a saved scan"),
        ("report scans other", "folder of their own"),
        ("report scans/001.json --forecast 1GB", "needs a folder of saved scans"),
        ("report scans --forecast soon", "is not a size"),
        ("report scans --runs-per-day 5", "use --forecast"),
        ("report scans --max-series 0", "at least 1"),
        ("report scans --csv scans/001.json", "left alone"),
        ("check store --trend nowhere", "does not exist"),
        ("check store --trend scans/001.json", "not a folder of saved scans"),
    ],
)
def test_mistakes_are_refused(cli, words, cause):
    save_scan("store", "scans", 1)
    save_scan("store/agent.log", "other", 2)
    resize("broken/a.json", 10)
    code, text = cli(*words.split())
    assert code == 2
    assert cause in " ".join(text.split())


@pytest.mark.slow
def test_the_page_draws_each_place_and_keeps_names_as_text(months, cli):
    shutil.copytree(months / "leaking-scans", "scans")
    for file in Path("scans").iterdir():
        file.write_text(file.read_text().replace("traces", "<script>$x$"))
    assert cli("report", "scans", "--forecast", "6MB")[0] == 0
    page = Path("scans/report.html").read_text("utf-8")
    assert "agent.db › &lt;script&gt;$x$ began to grow on 2026-03-19" in page
    assert "<script>$x$" not in page
    assert "6.00 MB on 2026-04" in page
    save_scan("store", "one", 1)
    assert cli("report", "one", "--figures", "figures", "--forecast", "1GB")[0] == 0
    assert {file.name for file in Path("figures").iterdir()} == {"trend.svg", "trend-places.svg"}
