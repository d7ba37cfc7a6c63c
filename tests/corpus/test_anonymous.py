"""A remedy that names something of the user's puts it in quotes, by which `--anonymize` knows it."""

import ast
import re
from collections import Counter

from gpuscale.privacy.anonymize import Anonymizer
from gpuscale.remedies.results import Advice
from tests.corpus.reading import folder, stored
from tests.corpus.results import NAMES, stored_result
from tests.helpers import ROOT


def test_no_remedy_of_any_recording_keeps_a_name_from_the_job():
    rules = "".join(path.read_text() for path in ROOT.glob("gpuscale/remedies/table/*.yaml"))
    ours, counts = set(re.findall(r"\w+", rules)), Counter()
    for name in NAMES:
        remedies = stored_result(name).get("largest", {}).get("remedies")
        if not remedies or not (folder(name) / "run.json").exists():
            continue
        run = stored(name)
        trace = run.trace(
            max(
                n
                for n, trial in run.trials.items()
                if trial.kind == "timed" and trial.series == 0 and trial.status == "ok"
            )
        )
        nodes = (node for text in trace["files"]["text"] for node in ast.walk(ast.parse(text)))
        theirs = {getattr(node, field, "") for node in nodes for field in ("name", "id", "arg")}
        theirs = {word for word in {*theirs, *trace["tasks"]["group"]} - ours if word and word[2:]}
        for remedy in remedies:
            shared = Anonymizer().record(Advice.model_validate(remedy)).text
            counts["named"] += bool(theirs & set(re.findall(r"\w+", remedy["text"])))
            assert not theirs & set(re.findall(r"\w+", shared)), name
    assert counts["named"] > 10
