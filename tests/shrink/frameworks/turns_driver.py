"""Runs another driver once for each question, since importing a framework takes seconds.

A question's id is its session. After the word `rehearse`, it is put to a copy of the store.
"""

import os
import runpy
import shutil
from dataclasses import replace


def run(trial):
    run_driver, answers = runpy.run_path(os.environ["TURNS_DRIVER"])["run"], {}
    copy = trial.home.with_name("rehearsal")
    for qid, question in trial.questions.items():
        *is_rehearsal, session = qid.split()
        if is_rehearsal and not copy.exists():
            shutil.copytree(trial.home, copy)
        home = copy if is_rehearsal else trial.home
        answers |= run_driver(replace(trial, questions={qid: question}, session=session, home=home))
    return answers
