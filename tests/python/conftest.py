from contextlib import ExitStack

import pytest
from harness.mock import Mock
from harness.postgres import Postgres
from harness.server import Server
from harness.upstream import Upstream


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so a test makes users of its own."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def stack():
    with ExitStack() as exits:
        yield exits


@pytest.fixture
def start(stack, tmp_path_factory):
    tmp_path_factory.getbasetemp()  # It is made on first use, which several threads must not do at once.
    return lambda *flags, **options: stack.enter_context(Server(tmp_path_factory.mktemp("server"), *flags, **options))


@pytest.fixture
def mock(stack):
    def make(answer):
        stack.callback((made := Mock(answer)).close)
        return made

    return make


@pytest.fixture
def upstream(stack):
    stack.callback((made := Upstream()).close)
    return made


@pytest.fixture
def proxy(start, upstream):
    def make(*flags, env=None, **options):
        patient = {"CONTEXTD_PROXY_WAIT_MS": "20000"} | (env or {})
        return start("--embedder_dir=none", *upstream.flags, *flags, env=patient, **options)

    return make


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The flag that names a new store of each kind."""
    if request.param == "sqlite":
        return f"--data_dir={tmp_path / 'store'}"
    return f"--store={request.getfixturevalue('postgres').new_database()}"
