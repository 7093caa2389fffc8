"""A migration's plan and result, in words."""

from collections.abc import Iterator

from agentfootprint.checkpointer.migration.in_place.plan import InPlaceMigration, InPlacePlan
from agentfootprint.checkpointer.migration.run import Migration
from agentfootprint.core.units import format_bytes, format_ratio, plural
from agentfootprint.sources.compact.keys import KEY_VARIABLE


def describe_migration(result: Migration) -> Iterator[str]:
    rows = f"{plural(result.checkpoints, 'checkpoint')} and {plural(result.writes, 'write')}"
    yield f"{result.target} holds {rows}, each compared with the source."
    if earlier := result.checkpoints + result.writes - result.copied:
        yield f"An earlier run had copied {earlier:,} of them."
    before, after = result.source_bytes, result.target_bytes
    gain = f", {format_ratio(before / after)} smaller" if before > 1.1 * after else ""
    yield f"{format_bytes(before)} became {format_bytes(after)}{gain}. The source is unchanged."
    if result.to == "compact":
        yield "Open it in Python, with agentfootprint.checkpointer.CompactSaver.from_conn_string."
    if result.encrypted:
        yield "It is encrypted, so the saver needs its key."


def describe_in_place_plan(plan: InPlacePlan) -> Iterator[str]:
    forecast = plan.forecast
    yield f"{forecast.store} takes {format_bytes(forecast.before)}."
    if not plan.has_work:
        yield f"Every thread is in the {forecast.to} form already."
        return
    yield f"To convert to the {forecast.to} form: {_threads_and_rows(forecast)}."
    yield "Each thread is compared with its copy before its old rows are removed."
    if plan.new_threads != forecast.to:
        yield f"New threads will go to the {forecast.to} tables from now on."
    if forecast.room:
        yield f"The work needs about {format_bytes(forecast.room)} of free space."
    if forecast.to == "compact" and plan.keys.codec.key_check:
        yield f"The compact rows are encrypted with the key in {KEY_VARIABLE}."
    if plan.new_threads is None:
        return
    yield "Savers that were opened with adopt=True can keep running."
    if forecast.to == "compact":
        yield (
            "No process may still use LangGraph's own saver here. It would find a converted "
            "thread empty, and its writes to that thread would fail."
        )


def describe_in_place(result: InPlaceMigration) -> Iterator[str]:
    yield f"Converted {_threads_and_rows(result)}, each compared with the original."
    if result.after is not None:
        before, after = result.before, result.after
        gain = f", so {format_bytes(before - after)} came back" if after < before else ""
        yield f"{format_bytes(before)} became {format_bytes(after)}{gain}."
    yield from result.notes
    if result.left:
        yield (
            f"Left unconverted and unchanged: {plural(len(result.left), 'thread')}. "
            "Keep serving this database with CompactSaver and adopt=True."
        )
    elif result.to == "compact":
        yield "Every thread is compact. Open the database with CompactSaver and adopt=True."
    else:
        yield "Every thread is in the stock tables, so LangGraph's own saver can serve them again."


def _threads_and_rows(result: InPlaceMigration) -> str:
    rows = f"{plural(result.checkpoints, 'checkpoint')} and {plural(result.writes, 'write')}"
    return f"{plural(result.threads, 'thread')}, with {rows}"
