"""Real pods from the chart, under traffic, on both stores."""

import collections
import contextlib
import itertools
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import contextd
import grpc
import pytest
from harness.api import call, texts
from harness.cluster import NODE_IP, Installation, import_image, import_server
from harness.postgres import Postgres
from harness.server import BUILD, ROOT, code_of, wait_for
from harness.upstream import CHAT, Upstream, post
from test_credentials import certify

pytestmark = pytest.mark.cluster
KEY = "a-made-up-key-0123456789"
OLD, NEW = "image.tag=previous", "image.tag=next"


@pytest.fixture(scope="module", autouse=True)
def images(tmp_path_factory):
    assert NODE_IP, "these run only on the node that tests/cluster/node.sh starts"
    import_image("pause:test", tmp_path_factory.mktemp("image"), {"Entrypoint": ["/bin/sleep", "inf"], "User": "65535"})
    import_server("previous", BUILD / "previous", BUILD / "previous/build", tmp_path_factory.mktemp("image"))
    import_server("next", ROOT, BUILD, tmp_path_factory.mktemp("image"))


@pytest.fixture
def install(stack):
    def make(**values):
        upstream = stack.enter_context(contextlib.closing(Upstream(host=NODE_IP)))
        small = {"flags": upstream.flags[1:], "resources": {"requests": {"cpu": "100m"}}}
        return stack.enter_context(contextlib.closing(Installation([KEY], **small | values)))

    return make


class Traffic:
    """Backends that append turns and agents that call the proxy, all through the Service."""

    def __init__(self, stack, installation):
        self.proxy = SimpleNamespace(http_url=f"http://{installation.address()}:8787")
        self.client = stack.enter_context(contextd.Client(f"{installation.address()}:50051", api_key=KEY))
        self.acknowledged = {user: [] for user in ("ann", "安娜")}
        self.numbers = itertools.count()
        # A new Service has no route until a moment after its first pod is ready.
        wait_for(lambda: self.ask([], key=KEY + "0") == 401)

    def ask(self, messages, user="bo", key=KEY):
        try:
            body = {"model": "gpt-4o", "messages": messages}
            reply = post(self.proxy, CHAT, body, x_contextd_key=key, x_contextd_user=user)
        except OSError as error:
            return type(error).__name__
        return reply.headers["x-contextd-sent"] if reply.status == 200 else reply.status

    def append(self, user):
        text = f"Parcel {next(self.numbers)} has come."
        code = code_of(lambda: self.client.session(user, "s").append(text))
        self.acknowledged[user] += [text] * (code == "OK")
        return code

    def chat(self, user):
        number = next(self.numbers)
        return self.ask([{"role": "user", "content": f"Where is parcel {number}?"}], user)

    @contextlib.contextmanager
    def during(self, what):
        """Gives a count of each outcome, which is filled in at the end."""
        done, tally, seen = Event(), collections.Counter(), []

        def repeat(work, user):
            while not done.wait(0.2):
                seen.append(work(user))

        began = time.monotonic()
        with ThreadPoolExecutor(4) as pool:
            jobs = [(self.append, "ann"), (self.append, "安娜"), (self.chat, "bo"), (self.chat, "cy")]
            running = [pool.submit(repeat, *job) for job in jobs]
            try:
                wait_for(lambda: len(seen) > 10)
                yield tally
                goal = len(seen) + 10
                wait_for(lambda: len(seen) > goal)
            finally:
                done.set()
        for each in running:
            each.result()
        tally.update(seen)
        print(f"{what}: {dict(tally)} in {time.monotonic() - began:.0f} s")

    def snapshot(self):
        return {user: list(said) for user, said in self.acknowledged.items()}

    def lost(self, acknowledged=None):
        """Also checks that what is stored is there once, and in order."""
        missing = []
        for user, said in (acknowledged or self.acknowledged).items():
            stored = texts(self.client, user_id=user, session_id="s")
            assert stored == sorted(set(stored), key=lambda text: int(text.split()[1]))
            missing += set(said) - set(stored)
        return missing


def all_served(tally):
    return {"OK"} < tally.keys() <= {"OK", "unchanged", "assembled", "fallback"}


def back_up(it, name):
    it.kubectl("create", "job", name, "--from=cronjob/contextd-backup")
    assert it.finish(name)
    return re.search(r"\w+\.db", it.kubectl("logs", f"job/{name}"))[0]


def restore(it, image, file):
    it.helm(image, f"sqlite.restore={file}")
    succeeded = it.finish("contextd-restore")
    it.helm(image)
    it.settle(1)
    return succeeded


def test_sqlite_through_an_upgrade_the_way_back_a_restart_and_a_restore(install, stack):
    it = install(sqlite={"backup": {"enabled": True}})
    for claim in ("contextd", "contextd-backups"):
        it.volume(claim)
    it.helm(OLD)
    it.settle(1)
    traffic = Traffic(stack, it)
    with traffic.during("sqlite, a backup and an upgrade") as tally:
        before = traffic.snapshot()
        file = back_up(it, "before-upgrade")
        it.helm(NEW)
        it.settle(1)
    assert all_served(tally) and not traffic.lost()

    assert restore(it, OLD, file) and not traffic.lost(before) and traffic.lost()
    traffic.acknowledged = before
    it.helm(NEW)
    it.settle(1)
    with traffic.during("sqlite, a restart and a backup") as tally:
        it.kubectl("rollout", "restart", "deployment/contextd")
        it.settle(1)
        before = traffic.snapshot()
        file = back_up(it, "nightly")
    assert all_served(tally) and not traffic.lost()
    assert not restore(it, NEW, "missing.db") and not traffic.lost()
    assert restore(it, NEW, file) and not traffic.lost(before)

    with traffic.during("sqlite, its only pod deleted") as tally:
        traffic.acknowledged = {user: [] for user in before}
        it.kubectl("delete", "pod", it.pods()[0]["metadata"]["name"], "--wait=false")
        wait_for(lambda: len(it.pods()) == 2)
        it.settle(1)
    assert all_served(tally) and not traffic.lost()


def test_postgres_through_an_upgrade_an_outage_and_a_restore(install, stack, tmp_path):
    database = stack.enter_context(Postgres(host=NODE_IP))
    it, url = install(store="postgres"), database.new_database()
    it.secret("contextd-store", url=url)
    it.helm(OLD)
    it.settle(2)
    traffic = Traffic(stack, it)
    with traffic.during("postgres, an upgrade") as tally:
        it.helm(NEW)
        it.settle(2)
    assert all_served(tally) and not traffic.lost()
    assert "up to date" in it.kubectl("exec", "deployment/contextd", "--", "contextd", "migrate", "--check")

    with traffic.during("postgres, an outage in which every pod is replaced") as tally:
        database.stop()
        it.kubectl("rollout", "restart", "deployment/contextd")
        it.settle(2)
        assert traffic.chat("bo") == "fallback" and traffic.ask([], key=KEY + "0") == 401
        database.start()
        wait_for(lambda: all(traffic.chat("bo") != "fallback" for _ in range(10)))
    assert tally.pop("UNAVAILABLE") and tally["fallback"]
    tally.pop("DEADLINE_EXCEEDED", None)
    assert all_served(tally) and not traffic.lost()
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in it.pods()] == [0, 0]

    with traffic.during("postgres, a backup") as tally:
        before = traffic.snapshot()
        subprocess.run([database.bin / "pg_dump", "--clean", "-f", tmp_path / "dump", url], check=True)
    assert all_served(tally)
    subprocess.run([*database.psql(url), "-1", "-f", tmp_path / "dump"], check=True)
    assert not traffic.lost(before) and traffic.lost()
    traffic.acknowledged = before
    with traffic.during("postgres, after a restore") as tally:
        it.kubectl("delete", "pod", it.pods()[0]["metadata"]["name"])
        it.settle(2)
    assert all_served(tally) and not traffic.lost()


def test_a_new_pod_answers_chinese_at_once_replays_and_logs_only_json(install, stack):
    it = install()
    it.volume("contextd")
    it.helm(NEW)
    it.settle(1)
    traffic = Traffic(stack, it)
    wait_for(lambda: code_of(lambda: call(traffic.client, "ListAgents")) == "OK")
    sent = [traffic.ask([{"role": "user", "content": text}]) for text in ("我对花生过敏。", "你记得我对什么过敏吗？")]
    assert sent == ["unchanged", "assembled"]
    example = "/usr/share/contextd/examples/support.json"
    assert "cache hits" in it.kubectl("exec", "deployment/contextd", "--", "contextd", "replay", example)
    assert "serving" in [json.loads(line)["event"] for line in it.kubectl("logs", "deployment/contextd").splitlines()]


def test_mutual_tls_is_an_option(install, stack, tmp_path):
    for name, authority in (("ca", None), ("tls", "ca")):
        certify(tmp_path, name, authority)
    files = {name: (tmp_path / name).read_text() for name in ("ca.crt", "tls.key", "tls.crt")}
    it = install(tls={"secret": "certificate", "mutual": True})
    it.secret("certificate", **files)
    it.volume("contextd")
    it.helm(NEW)
    it.settle(1)
    # The certificate is for loopback.
    forward = ["kubectl", f"--namespace={it.namespace}", "port-forward", "service/contextd", "50051"]
    stack.callback(stack.enter_context(subprocess.Popen(forward)).kill)
    for given, code in ((3, "OK"), (1, "DEADLINE_EXCEEDED")):
        credentials = grpc.ssl_channel_credentials(*[text.encode() for text in files.values()][:given])
        with contextd.Client("127.0.0.1:50051", api_key=KEY, credentials=credentials) as client:
            assert code_of(lambda c=client: call(c, "ListAgents")) == code
