"""Writes service/agent/model_table.json from LiteLLM's public table of models.

    python cmake/model_table.py [model_prices_and_context_window.json] > service/agent/model_table.json

Without a file it downloads the newest table. LiteLLM's wheel holds a copy too.
"""

import datetime
import json
import re
import sys
import urllib.request
from pathlib import Path
from typing import Any

URL = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
# Each host with the names that it is believed for. The first that lists a model wins.
HOSTS = {
    "openai": r"gpt-|chatgpt-|o\d|computer-use",
    "anthropic": "claude-",
    "gemini": "gemini-",
    "deepseek": "deepseek-",
    "mistral": r"(open-)?\w+[sx]tral-",
    "xai": "grok-",
    "moonshot": "kimi-|moonshot-",
    "zai": "glm-",
    "dashscope": "qwen|qwq",
    "minimax": "minimax-",
    "cohere_chat": "command",
    # These still list what Anthropic has retired.
    "vertex_ai-anthropic_models": "claude-",
    "bedrock_converse": "claude-",
    "bedrock": "claude-[3-9]",
}
# A name with a number of parameters is that of open weights, which are served with any window.
OPEN_WEIGHTS = re.compile(r"-\d+b\b")
DATE = re.compile(r"(-20\d\d-?\d\d-?\d\d)?(-v\d(:\d+)?)?(@.*)?$")
# The table's names for each. A long write lasts an hour at Anthropic, and twelve at OpenAI.
CACHE_PRICES = [
    ("read_price", "input_cost_per_token_cache_hit"),
    ("read_price", "cache_read_input_token_cost"),
    ("write_price", "cache_creation_input_token_cost"),
    ("long_write_price", "cache_creation_input_token_cost_above_1hr"),
    ("long_write_price", "cache_creation_input_token_cost_above_12hr"),
]


def limits_input_alone(row: dict[str, Any], table: dict[str, Any]) -> bool:
    """`max_input_tokens` is mostly the whole window. OpenAI's rows give one window both whole and less the output."""
    if row["litellm_provider"] != "openai":
        return bool(row["litellm_provider"] == "gemini")
    whole = row["max_input_tokens"] + (row.get("max_output_tokens") or 0)
    windows = {each.get("max_input_tokens") for each in table.values() if each.get("litellm_provider") == "openai"}
    return whole in windows - {row["max_input_tokens"]}


def facts_of(name: str, row: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    facts: dict[str, Any] = {"window": int(row["max_input_tokens"])}
    if row.get("max_output_tokens"):
        facts["max_output"] = int(row["max_output_tokens"])
        if limits_input_alone(row, table):
            facts |= {"window": facts["window"] + facts["max_output"], "max_input": facts["window"]}
    if row.get("prompt_cache_min_tokens"):
        facts["min_cached_tokens"] = int(row["prompt_cache_min_tokens"])
    if name.startswith("claude"):
        facts["thinks"] = bool(row.get("thinking_always_on"))
        facts["takes_prefill"] = bool(row.get("supports_assistant_prefill"))
    else:
        facts["thinks"] = bool(row.get("supports_reasoning"))
    price = row.get("input_cost_per_token")
    cache = {ours: round(row[theirs] / price, 4) for ours, theirs in CACHE_PRICES if price and row.get(theirs)}
    return facts | ({"cache": cache} if cache else {})


def convert(table: dict[str, Any]) -> dict[str, dict[str, Any]]:
    rows: dict[str, Any] = {}
    for host, names in HOSTS.items():
        for key, row in sorted(table.items(), key=lambda pair: len(pair[0])):
            if row.get("litellm_provider") != host or row.get("mode") not in ("chat", "responses"):
                continue
            name = key.lower().split("/")[-1].removeprefix("anthropic.")
            if row.get("max_input_tokens") and re.match(names, name) and not OPEN_WEIGHTS.search(name):
                undated = DATE.sub("", name)
                # A dated name needs a row only where it differs.
                if (
                    facts_of(name, rows.setdefault(undated, row), table) != facts_of(name, row, table)
                    and "claude" not in name
                ):
                    rows.setdefault(name, row)

    def prices(field: str) -> dict[str, float]:
        return {name: round(row[field] * 1e6, 4) for name, row in sorted(rows.items()) if row.get(field)}

    return {
        "models": {name: facts_of(name, row, table) for name, row in sorted(rows.items())},
        "input_prices": prices("input_cost_per_token"),
        "output_prices": prices("output_cost_per_token"),
    }


def main() -> None:
    if len(sys.argv) > 1:
        table = json.loads(Path(sys.argv[1]).read_bytes())
    else:
        with urllib.request.urlopen(URL, timeout=60) as reply:
            table = json.load(reply)
    ours = convert(table)
    today = datetime.datetime.now(datetime.UTC).date()
    credit = f"Written by cmake/model_table.py on {today} from LiteLLM's table of models (Berri AI, MIT licence)."
    models = ",\n".join(f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in ours.pop("models").items())
    prices = ",\n".join(f"{json.dumps(name)}: {json.dumps(each)}" for name, each in ours.items())
    print(f'{{"credit": {json.dumps(credit)},\n"models": {{\n{models}}},\n{prices}}}')


if __name__ == "__main__":
    main()
