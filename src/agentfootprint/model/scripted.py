"""The scripted model, which decides what to say in every wire format.

It keeps no state, so retries and extra calls do no harm.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from agentfootprint.model.answer_key import AnswerKey, KnownQuestion, Script
from agentfootprint.model.conversation import Prompt, Reply, ToolUse, Turn
from agentfootprint.model.paging import next_page, refers_to_earlier_read
from agentfootprint.model.text_search import any_turn_holds, call_as_text, json_escaped, mentions
from agentfootprint.model.toolbox import Toolbox

MODEL_NAME = "scripted"

_SUMMARY_TAG = re.compile(r"<(summary|\w+_snapshot)>")


class ScriptedModel:
    """An obedient stand-in for a model, which answers one task's questions."""

    def __init__(self, key: AnswerKey) -> None:
        self._key = key

    def decide(self, prompt: Prompt) -> Reply:
        """Read what the question needs, deliver its file, and answer from what came back."""
        tools = Toolbox.from_offer(prompt.tools, self._key.workspace)
        question, start = self._latest_question(prompt.turns)
        if self._asks_for_summary(prompt.turns):
            return self._summary(prompt.turns, question)
        if question is None:
            return tools.finish("I was asked nothing about this task.")
        script = question.script or self._infer_script(question)
        before_question, since_question = prompt.turns[:start], prompt.turns[start:]
        said = _said_by_model(since_question, tools)

        if tools.reader and (
            page := next_page(tools.reader, self._key.contents, prompt.turns, start)
        ):
            return [page]
        unread = _still_to_read(script.reads, said)
        if unread and tools.reader:
            all_at_once = script.batched and prompt.allows_parallel_calls
            to_read_now = unread if all_at_once else unread[:1]
            return [tools.reader.read(name) for name in to_read_now]

        # An agent with no tool to read with may have put the files in its prompt.
        if (
            script.recalls
            or (unread and not tools.reader)
            or refers_to_earlier_read(since_question)
        ):
            shown = prompt.turns
        else:
            shown = tuple(turn for turn in since_question if turn.speaker != "model")
        if all(any_turn_holds(shown, text) for text in script.evidence):
            return _deliver_or_answer(question, tools, said)

        said_before = _said_by_model(before_question, tools)
        if script.searches and (call := self._search(tools, said, said_before)):
            return [call]
        if tools.is_empty and not said and (unread or script.searches):
            return "Plan: read the file that the question names, then answer from it."
        return tools.finish("What the tools returned does not hold the answer.")

    def _asks_for_summary(self, turns: Sequence[Turn]) -> bool:
        """Whether the agent wants the conversation summed up, so that it can compact it."""
        unanswered = _since_last_reply(turns)
        return any(any_turn_holds(unanswered, words) for words in self._key.summary_requests)

    def _summary(self, turns: Sequence[Turn], latest: KnownQuestion | None) -> str:
        """The answers that have been given, and the question that is still open, if one is."""
        spoken = [turn for turn in turns if turn.speaker != "tool"]
        answers = dict.fromkeys(a for question in self._key.questions for a in question.answers)
        given = [answer for answer in answers if any_turn_holds(spoken, answer)]
        summary = f"The user asked about files. The answers so far: {', '.join(given) or 'none'}."
        if latest and not set(latest.answers) <= set(given):
            summary += f" Still to answer: {latest.text}"
        # An agent that names tags for the summary may ask again if they are missing.
        tag = _SUMMARY_TAG.search(" ".join(turn.text for turn in _since_last_reply(turns)))
        return f"<{tag[1]}>{summary}</{tag[1]}>" if tag else summary

    def _latest_question(self, turns: Sequence[Turn]) -> tuple[KnownQuestion | None, int]:
        """The question asked last, even inside a system prompt, and the index of the next turn."""
        for index, turn in reversed(list(enumerate(turns))):
            if turn.speaker == "user" and (question := self._last_question_in(turn.text)):
                return question, index + 1
        return None, 0

    def _last_question_in(self, text: str) -> KnownQuestion | None:
        """The question that ends last in `text`. Of two that end together, the longer one."""
        last, its_end_and_length = None, (-1, -1)
        for question in self._key.questions:
            for wording in (question.text.strip(), json_escaped(question.text)):
                start = text.rfind(wording)
                end_and_length = (start + len(wording), len(wording))
                if start >= 0 and end_and_length > its_end_and_length:
                    last, its_end_and_length = question, end_and_length
        return last

    def _infer_script(self, question: KnownQuestion) -> Script:
        """Read the files that it names, in its order. If it names none, recall or search."""
        text, corpus = question.text, self._key.file_names
        first_mentions = {
            name: found[0]
            for name in corpus
            if (found := mentions(text, name) or mentions(text, PurePosixPath(name).name))
        }
        reads = tuple(sorted(first_mentions, key=first_mentions.__getitem__))
        return Script(reads=reads, evidence=question.answers, recalls=not reads, searches=not reads)

    def _search(self, tools: Toolbox, said: str, said_before: str) -> ToolUse | None:
        """The next step in looking for evidence: list the files, then read each in turn."""
        if tools.lister and not mentions(f"{said_before} {said}", tools.lister.listing_mark):
            return tools.lister.list_folder()
        # A file read for an earlier question comes last: its text may have left the window.
        names = sorted(self._key.file_names, key=lambda name: bool(mentions(said_before, name)))
        unread = _still_to_read(names, said)
        return tools.reader.read(unread[0]) if unread and tools.reader else None


def _deliver_or_answer(question: KnownQuestion, tools: Toolbox, said: str) -> Reply:
    """Write the question's artifact if that is still to do. Otherwise give the answer."""
    if question.artifact and tools.writer and not mentions(said, tools.writer.writing_mark):
        content = question.artifact_text
        if content is None:
            content = "".join(f"{answer}\n" for answer in question.answers)
        return [tools.writer.write(question.artifact, content)]
    return tools.finish(", ".join(question.answers))


def _since_last_reply(turns: Sequence[Turn]) -> list[Turn]:
    """The turns that the model has not yet replied to, latest first."""
    return list(takewhile(lambda turn: turn.speaker != "model", reversed(turns)))


def _said_by_model(turns: Iterable[Turn], tools: Toolbox) -> str:
    """The model's own tool calls as one text. Some frameworks replay them as plain text.

    The further pages of a file are left out, since they belong to one read of it.
    """
    words = []
    for turn in turns:
        if turn.speaker != "model":
            continue
        for use in turn.tool_uses:
            if not (tools.reader and tools.reader.page_of(use)):
                words.append(call_as_text(use))
        if not turn.tool_uses:
            words.append(turn.text)
    return " ".join(words)


def _still_to_read(reads: Sequence[str], said: str) -> list[str]:
    """The `reads` that the model has not yet asked for. Each mention accounts for one."""
    done = Counter({name: len(mentions(said, name)) for name in set(reads)})
    unread = []
    for name in reads:
        done[name] -= 1
        if done[name] < 0:
            unread.append(name)
    return unread
