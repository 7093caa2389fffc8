"""A report as one HTML page, with nothing to fetch."""

from base64 import b64encode
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from agentfootprint.bench.results import BenchResult
from agentfootprint.core.text import printable
from agentfootprint.report.charts import drawing
from agentfootprint.report.documents.bench import bench_document
from agentfootprint.report.documents.scan import run_document, scan_document
from agentfootprint.report.documents.study import study_document
from agentfootprint.report.documents.trend import trend_document
from agentfootprint.report.elements import Card, Chart, Document, Explorer, Section
from agentfootprint.report.words.claims import claims_section
from agentfootprint.results.trends.trend import Reportable, TrendResults
from agentfootprint.run.results import RunResult
from agentfootprint.study.results import StudyResult


def make_document(results: Reportable, fleet: Section | None = None) -> Document:
    """The report of any kind of results. The `fleet` section goes before the last one."""
    match results:
        case BenchResult():
            document = bench_document(results)
            if results.paper:
                claims = claims_section(results, results.paper)
                document = replace(document, sections=[claims, *document.sections])
        case RunResult():
            document = run_document(results)
        case StudyResult():
            document = study_document(results)
        case TrendResults():
            document = trend_document(results)
        case _:
            document = scan_document(results)
    *body, last = document.sections
    return replace(document, sections=[*body, fleet, last]) if fleet else document


def render_page(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    is_interactive = any(isinstance(block, Card | Explorer) for block in document.blocks())
    script = _script("page.js") if is_interactive else ""
    if any(chart.dots for chart in document.charts()):
        script = _script("page.js") + _script("dots.js")
    return environment.get_template("page.html").render(
        document=document,
        script=Markup(script),
        # The page's policy lets this script run, and no other.
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        as_json=lambda value: msgspec.json.encode(value).decode(),
        drawing=drawing,
        svg=_inline_svg,
        kind=lambda block: type(block).__name__,
        version=version("agentfootprint"),
    )


def _script(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def _inline_svg(chart: Chart, inches: float) -> Markup:
    svg = drawing.render_chart(chart, "svg", inches, inline=True).decode()
    return Markup(svg[svg.index("<svg") :])  # Matplotlib has escaped its text.
