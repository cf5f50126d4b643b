"""The dashboard's queries on a real Prometheus that scrapes a loaded server, and the alerts under promtool."""

import contextlib
import json
import math
import re
import subprocess
import urllib.parse
import urllib.request

import pytest
import yaml
from harness.api import call
from harness.providers import OpenAiChat
from harness.server import BUILD, ROOT, code_of, free_port, wait_for
from harness.talk import agent, prose
from harness.upstream import CHAT, Answer, completion, post

PROMETHEUS, PROMTOOL = (BUILD / f"tools/{name}/usr/bin/{name}" for name in ("prometheus", "promtool"))
DASHBOARD = ROOT / "k8s/monitoring/dashboard.json"
RULES = yaml.safe_load((ROOT / "k8s/monitoring/alerts.yaml").read_text())["spec"]
VARIABLES = {"$tenant": "default", "$agent": "shop", "$__rate_interval": "1m"}


def test_the_dashboard_follows_grafanas_schema(tmp_path):
    def check(file):
        return subprocess.run(["go", "run", ".", file], cwd=ROOT / "tests/dashboard", capture_output=True, text=True)

    assert (checked := check(DASHBOARD)).returncode == 0, checked.stderr
    (tmp_path / "bad.json").write_text(DASHBOARD.read_text().replace("gridPos", "gridPlace"))
    assert "gridPlace" in check(tmp_path / "bad.json").stderr


# The panels and the alerts' metrics that only the other way of calling feeds.
UNFED = {"proxy": "answer_cache|tool_selections|task_outcomes|chat_backlog", "api": "contextd_proxy_|chat_backlog"}


@pytest.mark.parametrize("way", UNFED)
def test_every_panel_has_data_and_every_alert_reads_metrics_that_exist(proxy, upstream, stack, tmp_path, way):
    server, port = proxy(), free_port()
    target = {"job_name": "c", "static_configs": [{"targets": [urllib.parse.urlparse(server.metrics_url).netloc]}]}
    (tmp_path / "p.yml").write_text(json.dumps({"global": {"scrape_interval": "200ms"}, "scrape_configs": [target]}))
    flags = ["--config.file=p.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    prometheus = subprocess.Popen([PROMETHEUS, *flags], cwd=tmp_path, stderr=subprocess.DEVNULL)
    stack.enter_context(prometheus)
    stack.callback(prometheus.kill)
    call(
        server.client, "PutAgent", agent_id="shop", agent=agent(budget={"history": 900}, answer_cache={"enabled": True})
    )
    usage = {"prompt_tokens": 900, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 500}}
    upstream.answer = lambda seen: Answer(completion() | {"usage": usage})
    messages = []

    def through_the_proxy():
        messages.append({"role": "user", "content": prose(len(messages))})
        post(server, CHAT, {"model": "gpt-4o", "messages": messages}, x_contextd_agent="shop", x_contextd_user="ann")
        messages.append({"role": "assistant", "content": "Noted."})

    def through_the_api():
        session = server.client.session("ann", "s", agent_id="shop", model="gpt-4o")
        for turn in range(8):
            reply = OpenAiChat().reply(session.assemble(prose(turn)).body, "Noted.")
            session.append(reply, outcome={"result": "TASK_RESULT_COMPLETED", "right_tools": turn > 0})
        code_of(lambda: session.assemble(stage="\0"))

    def values(expression):
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        query = urllib.parse.urlencode({"query": expression})
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v1/query?{query}") as reply:
            found = [float(each["value"][1]) for each in json.load(reply)["data"]["result"]]
        return list(filter(math.isfinite, found))

    board = json.loads(DASHBOARD.read_text())
    queries = [target["expr"] for panel in board["panels"] for target in panel.get("targets", [])]
    lists = re.findall(r"label_values\((.*), \w+\)", "\n".join(each["query"] for each in board["templating"]["list"]))
    alerted = set(re.findall(r"contextd_\w+", str([rule["expr"] for rule in RULES["groups"][0]["rules"]])))
    empty = [each for each in [*queries, *lists, *alerted] if not re.search(UNFED[way], each)]

    def filled():
        (through_the_proxy if way == "proxy" else through_the_api)()
        with contextlib.suppress(OSError):
            empty[:] = [expression for expression in empty if not values(expression)]
        return not empty

    with contextlib.suppress(AssertionError):
        wait_for(filled)
    assert empty == [] and len(lists) == 2
    assert sum(values(queries[0])) == pytest.approx(1)


def counter(before, after):
    """So much a minute for a day, and then for two hours."""
    return f"0+{before}x1440 {before * 1440 + after}+{after}x120"


def gauge(before, after):
    return f"{before}+0x1440 {after}+0x120"


def labelled(name, **labels):
    return f"contextd_{name}{{" + ",".join(f'{k}="{v}"' for k, v in ({"agent": "a"} | labels).items()) + "}"


CALLS = {labelled("input_tokens_count"): counter(10, 10)}
# The series that give an alert its value, then a value that is quiet and one that fires.
ALERTS = {
    "PromptCacheHitLow": (
        lambda n: {
            labelled("prompt_cache_reported_tokens_total"): counter(9000, n),
            labelled("reported_input_tokens_total"): counter(10000, 10000),
        },
        5100,
        4900,
    ),
    "ToolSelectionLow": (
        lambda n: {
            labelled("tool_selections_total", result="right"): counter(100, n),
            labelled("tool_selections_total", result="wrong"): counter(0, 100 - n),
        },
        91,
        89,
    ),
    "TaskCompletionFalling": (
        lambda n: {
            labelled("task_outcomes_total", result="completed"): counter(80, n),
            labelled("task_outcomes_total", result="failed"): counter(20, 100 - n),
        },
        72,
        67,
    ),
    "TokensPerCallJumped": (lambda n: CALLS | {labelled("input_tokens_sum"): counter(20000, n)}, 29000, 33000),
    "SlotGrowing": (lambda n: CALLS | {labelled("slot_tokens_total", slot="tools"): counter(10000, n)}, 13500, 15000),
    "Errors": (
        lambda n: {
            labelled("rpc_requests_total", code="OK"): counter(1000, 1000),
            labelled("rpc_requests_total", code="NOT_FOUND"): counter(0, 100),
            labelled("rpc_requests_total", code="UNAVAILABLE"): counter(0, n),
        },
        9,
        13,
    ),
    "ProxyFallsBack": (
        lambda n: {
            labelled("proxy_requests_total", sent="assembled"): counter(100, 100),
            labelled("proxy_fallbacks_total", reason="refused"): counter(0, n),
        },
        4,
        6,
    ),
    "ProxyCheckFailed": (
        lambda n: {
            labelled("proxy_fallbacks_total", reason="slow"): counter(1, 1),
            labelled("proxy_fallbacks_total", reason="check"): counter(0, n),
        },
        0,
        0.05,
    ),
    "Backlog": (lambda n: {labelled("index_backlog"): gauge(0, n)}, 1000, 1001),
    "PassagesMissing": (
        lambda n: {
            labelled("warnings_total", code="model_server"): counter(1, 1),
            labelled("warnings_total", code="no_such_collection"): counter(0, n),
        },
        0,
        1,
    ),
    "KeysRefused": (lambda n: {labelled("refused_keys_total", reason="role"): counter(0, n)}, 0.9, 1.1),
    "Down": (lambda minutes: {labelled("store_up"): f"1+0x{minutes}"}, 1560, 1540),
    "StoreDown": (lambda n: {labelled("store_up"): gauge(1, n)}, 1, 0),
    "KeysFileInvalid": (lambda n: {labelled("keys_file_valid"): gauge(1, n)}, 1, 0),
}


@pytest.mark.parametrize("rule", RULES["groups"][0]["rules"], ids=lambda rule: rule["alert"])
def test_an_alert_fires_past_its_threshold_and_not_before(tmp_path, rule):
    series, quiet, firing = ALERTS[rule["alert"].removeprefix("Contextd")]
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series(value).items()],
            "promql_expr_test": [
                {"expr": 'count(ALERTS{alertstate="firing"})', "eval_time": "1560m", "exp_samples": samples}
            ],
        }
        for value, samples in ((quiet, []), (firing, [{"value": 1}]))
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "g", "rules": [rule]}]}))
    (tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": ["rules.yml"], "evaluation_interval": "5m", "tests": tests})
    )
    tested = subprocess.run([PROMTOOL, "test", "rules", tmp_path / "test.yml"], capture_output=True, text=True)
    assert tested.returncode == 0, tested.stdout + tested.stderr
