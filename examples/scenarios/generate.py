"""Writes each folder's transcripts from its script.toml. The same script always gives the same files.

A scenario is its opening, a shuffled run of everyday episodes with its middle among them, and its closing question.
"""

import json
import random
import re
from pathlib import Path
from typing import Any

import tomllib

Message = dict[str, Any]


def draw(spec: object, rng: random.Random) -> object:
    """One of a list, or a string with each # made a digit."""
    if isinstance(spec, list):
        return draw(rng.choice(spec), rng)
    if isinstance(spec, str):
        return re.sub("#", lambda _: str(rng.randint(1, 9)), spec)
    return spec


def talk(lines: list[str]) -> list[Message]:
    return [{"role": ("user", "assistant")[i % 2], "content": line} for i, line in enumerate(lines)]


def episode(spec: dict[str, Any], call_id: str, rng: random.Random) -> list[Message]:
    arguments = {name: draw(values, rng) for name, values in spec.get("arguments", {}).items()}
    rows = [{name: draw(values, rng) for name, values in spec["row"].items()} for _ in range(spec.get("rows", 0))]
    values = arguments | (rows[0] if rows else {})
    asked, reply = talk([str(draw(spec["user"], rng)).format_map(values), spec["reply"].format_map(values)])
    if not rows:
        return [asked, reply]
    function = {"name": spec["tool"], "arguments": json.dumps(arguments, ensure_ascii=False)}
    return [
        asked,
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": call_id, "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": call_id, "content": json.dumps({"results": rows}, ensure_ascii=False)},
        reply,
    ]


def transcript(scenario: dict[str, Any], episodes: list[dict[str, Any]]) -> str:
    rng = random.Random(scenario["name"])
    count = rng.randint(38, 48)
    messages = talk(scenario["opening"])
    for number, spec in enumerate(rng.sample(episodes * 4, count)):
        if number == count // 3:
            messages += talk(scenario.get("middle", []))
        messages += episode(spec, f"call_{number}", rng)
    messages += talk([scenario["closing"]])
    lines = ",\n".join(json.dumps(message, ensure_ascii=False) for message in messages)
    return (
        f'{{"must_survive": {json.dumps(scenario["must_survive"], ensure_ascii=False)},\n"messages": [\n{lines}\n]}}\n'
    )


def main() -> None:
    for path in sorted(Path(__file__).parent.glob("*/script.toml")):
        script = tomllib.loads(path.read_text(encoding="utf-8"))
        folder = path.parent / "transcripts"
        folder.mkdir(exist_ok=True)
        for scenario in script["scenario"]:
            (folder / f"{scenario['name']}.json").write_text(transcript(scenario, script["episode"]), encoding="utf-8")


if __name__ == "__main__":
    main()
