"""A large collection, in a replica's memory and on pgvector."""

import time
import zlib

import numpy as np
from harness.api import call
from harness.mock import Mock
from harness.postgres import Postgres
from harness.server import wait_for
from rig import Language, assemble, compare, in_turns, note, to

SMALL = 5000
SUBJECTS = 2000


class Library:
    """A mock makes the vectors, each a mix of two subjects. A real model would take hours."""

    def __init__(self, rig):
        self.rig, self.language, self.seen = rig, Language(), set()
        self.subjects = np.random.default_rng(2).integers(-9, 10, (SUBJECTS, 384), dtype=np.int8)
        self.model = Mock(self.embed)
        rig.callback(self.model.close)

    def vectors(self, numbers):
        first, second = np.divmod(np.array(list(numbers)) % SUBJECTS**2, SUBJECTS)
        return 2 * self.subjects[first] + self.subjects[second]

    def embed(self, body):
        self.model.bodies.clear()
        numbers = [zlib.crc32(text.encode()) for text in body["input"]]
        self.seen.update(number for number, text in zip(numbers, body["input"], strict=True) if len(text) > 200)
        return {"data": [{"embedding": row} for row in self.vectors(numbers).tolist()]}

    def server(self, *flags):
        return self.rig.server(f"--embeddings_url={self.model.url}", *flags)

    def filled(self, chunks, *flags):
        self.seen.clear()
        server, made = self.server(*flags), 0
        call(server.client, "PutAgent", agent_id="a", agent={"retrieval": {"collections": ["c"]}})
        while made < chunks:
            text = "\n\n".join(" ".join(self.language.sentences(13)) for _ in range(500))
            document = {"collection": "c", "document_id": str(made), "text": text}
            made += call(server.client, "PutDocument", document=document).chunks
        wait_for(lambda: time.sleep(5) or server.metric("contextd_index_backlog") == 0, 3600)
        return server

    def question(self):
        said = [{"role": "user", "content": self.language.sentences(1)[0]}]
        return assemble(next(self.rig.serials), turn=self.rig.turn(said, do_not_remember=True))

    def answers(self, server):
        return bool(server.client.call(self.question()).citations)

    def compare(self, name, servers):
        for server in servers:
            wait_for(lambda each=server: self.answers(each) and all(each.is_idle() for _ in range(4)), 3600)
        times = in_turns(*([to(server, self.question()) for _ in range(550)] for server in servers))
        compare(f"a turn with {self.rig.options.chunks:,} chunks {name}", times[1], f"{SMALL:,}", times[0], at_most=3)

    def recall(self, server):
        """Of the ten nearest chunks by an exact scan, for questions that share no word with any."""

        def unit(numbers):
            rows = self.vectors(numbers).astype(np.float32)
            return rows / np.linalg.norm(rows, axis=1, keepdims=True)

        every, shares = unit(self.seen), []
        for question in (f"Question {number}" for number in range(100)):
            asked = unit([zlib.crc32(question.encode())])[0]
            found = call(server.client, "SearchKnowledge", collection="c", query=question, limit=10).passages
            cosines = unit(zlib.crc32(each.text.encode()) for each in found) @ asked
            # Stored vectors are rounded to a byte, which reorders near ties.
            shares.append((cosines >= np.partition(every @ asked, -10)[-10] - 0.001).sum() / 10)
        note(f"recall@10 against an exact scan: {np.mean(shares):.3f}")

    def newcomer(self, start):
        began = time.monotonic()
        server = start()
        wait_for(lambda: self.answers(server), 1800)
        seconds = time.monotonic() - began
        for _ in range(200):
            self.answers(server)
        note(f"a new replica brought passages after {seconds:.1f} s, in {server.mebibytes('VmHWM')} MiB at most")


def collection(rig):
    library = Library(rig)
    servers = [library.filled(chunks) for chunks in (SMALL, rig.options.chunks)]
    library.compare("in memory", servers)
    library.recall(servers[1])
    servers[1].stop()
    library.newcomer(lambda: servers[1].start() or servers[1])


def pgvector(rig):
    library, postgres = Library(rig), rig.enter_context(Postgres(pgvector=True))
    for setting in ("shared_buffers = '1GB'", "maintenance_work_mem = '1GB'", "max_wal_size = '4GB'"):
        postgres.sql(postgres.url("postgres"), f"ALTER SYSTEM SET {setting}")
    postgres.stop()
    postgres.start()
    servers = []
    for chunks in (SMALL, rig.options.chunks):
        # Loaded first and indexed in one go, as when the extension is added to a store.
        url, began = postgres.new_database(), time.monotonic()
        library.filled(chunks, f"--store={url}", f"--pgvector_from={2 * rig.options.chunks}").stop()
        filled = time.monotonic()
        servers.append(server := library.server(f"--store={url}", "--pgvector_from=1"))
        wait_for(lambda c=server.client: time.sleep(2) or call(c, "GetCollection", collection="c").in_database, 3600)
        note(f"{chunks:,} chunks took {filled - began:.0f} s to store, and {time.monotonic() - filled:.0f} s to index")
        postgres.sql(url, "VACUUM ANALYZE")
    library.compare("on pgvector", servers)
    library.recall(servers[1])
    library.newcomer(lambda: library.server(f"--store={url}"))


ROWS = [collection, pgvector]
