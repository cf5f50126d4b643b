"""The command that measures quality, on small made-up sets in the public ones' shapes."""

import json
import subprocess
import sys

from harness.server import ROOT
from harness.talk import prose


def measured(*flags):
    printed = subprocess.check_output([sys.executable, ROOT / "tests/quality/run.py", *flags], text=True)
    return [line.split()[-1] for line in printed.splitlines()]


def test_recall_is_the_share_of_evidence_that_comes_back(tmp_path):
    turns = [("Ada", "I adopted a tortoise called Biscuit."), ("Bo", "Lovely!")]
    conversation = {"speaker_a": "Ada", "speaker_b": "Bo", "session_1_date_time": "9:05 am on 3 March, 2024"}
    conversation["session_1"] = [
        {"speaker": who, "dia_id": f"D1:{n}", "text": text} for n, (who, text) in enumerate(turns, 1)
    ]
    asked = [
        ("What is Ada's tortoise called?", ["D1:01; D9:9"], 4),
        ("Thanks!", ["D1:1"], 1),
        ("Who is Cy?", ["D1:2"], 5),
    ]
    questions = [dict(zip(("question", "evidence", "category"), each, strict=True)) for each in asked]
    sample = {"sample_id": "a", "conversation": conversation, "qa": questions}
    (tmp_path / "set.json").write_text(json.dumps([sample]), encoding="utf-8-sig")
    assert measured(f"--locomo={tmp_path}/set.json")[:2] == ["2", "0.500"]


def test_an_edit_counts_only_if_its_old_lines_were_in_the_request(tmp_path):
    def step(number, name, result, **arguments):
        made = {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return [
            {"role": "assistant", "tool_calls": [made]},
            {"role": "tool", "tool_call_id": made["id"], "content": result},
        ]

    log = [{"role": "user", "content": "Tidy the shelves."}]
    for n in range(40):
        log += step(n, "look", f"{prose(n, 100)}\nthe middle of listing number {n}\n{prose(n, 100)}", query=str(n))
    for n in (0, 39):
        log += step(
            100 + n, "edit", "Done.", path="a.txt", old_string=f"the middle of listing number {n}", new_string=""
        )
    (tmp_path / "log.json").write_text(json.dumps({"model": "claude-sonnet-4-5", "messages": log}))
    runs, calls, cost, _, in_view, task = measured("--logs", tmp_path / "log.json")
    assert (runs, calls, in_view, task) == ("1", "43", "0.500", "1.000") and float(cost) < 1
