"""The command that measures quality, on small made-up sets in the public ones' shapes."""

import json
import re
import subprocess
import sys

from harness.server import ROOT
from harness.talk import prose


def measured(*flags):
    printed = subprocess.check_output([sys.executable, ROOT / "tests/quality/run.py", *flags], text=True)
    return {name: figures for name, *figures in (re.split(r" {2,}", line.strip()) for line in printed.splitlines())}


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
    rows = measured(f"--locomo={tmp_path}/set.json")
    assert "LoCoMo, 2 questions" in rows
    assert [rows[name][0] for name in ("contextd", "BM25", "the whole history")] == ["0.500", "0.500", "1.000"]


def test_keywords_alone_do_not_find_a_page_in_the_other_language(tmp_path):
    for language, (context, question, answer) in {
        "en": ("The harbour lighthouse was built of granite.", "What was the harbour lighthouse built of?", "granite"),
        "zh": ("港口的灯塔是用花岗岩建造的。", "港口的灯塔是用什么建造的？", "花岗岩"),
    }.items():
        paragraph = {"context": context, "qas": [{"id": "1", "question": question, "answers": [{"text": answer}]}]}
        (tmp_path / f"xquad.{language}.json").write_text(json.dumps({"data": [{"paragraphs": [paragraph]}]}))
    rows = measured(f"--xquad={tmp_path}")
    assert rows["zh questions, zh pages"] == ["1.000", "1.000"] and rows["zh questions, en pages"] == ["1.000", "0.000"]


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
    rows = measured("--logs", tmp_path / "log.json")
    assert "1 runs, 43 calls" in rows and rows["the whole history"] == ["1.000"] * 4
    assert rows["contextd"][2:] == ["0.500", "1.000"] and float(rows["contextd"][0]) < 1
    assert rows["a sliding window"][2:] == ["0.500", "0.000"] and rows["masking old results"][2:] == ["0.500", "1.000"]
