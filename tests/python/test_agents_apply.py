"""`contextd agents apply`."""

import pytest
from harness.api import call
from harness.server import run


@pytest.fixture
def apply(start, tmp_path):
    def command(*flags, **files):
        for old in tmp_path.glob("*.yaml"):
            old.unlink()
        for name, text in files.items():
            (tmp_path / f"{name}.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        done = run("agents", "apply", tmp_path, f"--server={server.address}", *flags)
        listed = call(server.client, "ListAgents").agents
        stored = {
            each.agent_id: call(server.client, "GetAgent", agent_id=each.agent_id).agent.system for each in listed
        }
        return (done.stdout + done.stderr).splitlines(), stored

    server = start("--embedder_dir=none")
    return command


def test_a_folder_is_stored_shown_as_a_difference_and_pruned(apply):
    first = {"sales": "{system: Sell., background_agent_id: tents}", "tents": "background: We sell tents."}
    assert apply(**first) == (["tents: added", "sales: added"], {"sales": "Sell.", "tents": ""})
    assert apply(**first)[0] == ["nothing to change"]
    shown, stored = apply("--diff", "--prune", sales="system: |-\n  Sell.\n  卖帐篷。\n")
    assert stored == {"sales": "Sell.", "tents": ""}
    assert shown == [
        "sales: would be changed",
        "  - background_agent_id: tents",
        "  + system: 卖帐篷。",
        "tents: would be deleted",
    ]
    assert apply(sales="system: Help.")[1] == {"sales": "Help.", "tents": ""}
    assert apply("--prune", sales="system: Help.") == (["tents: deleted"], {"sales": "Help."})


@pytest.mark.parametrize(
    ("text", "cause"), [("sistem: Hi.", "sistem"), ("profile: none", "none"), ("background_agent_id: x", '"x"')]
)
def test_one_bad_file_changes_nothing(apply, text, cause):
    said, stored = apply(a="system: Sell.", z=text)
    assert stored == {} and cause in said[0] and "z" in said[0]


def test_an_empty_folder_prunes_nothing(apply):
    apply(a="system: Sell.")
    said, stored = apply("--prune")
    assert stored == {"a": "Sell."} and "has no" in said[0]
