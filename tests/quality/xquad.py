"""Knowledge on XQuAD: its articles are a collection in each language, and each question is asked in both."""

import itertools
import json
import statistics
import tempfile

from bm25 import Bm25, within
from harness.server import Server

LANGUAGES = ("en", "zh")


def read(path):
    """Returns each article's paragraphs, and each question with its answer, by id."""
    try:
        articles = [article["paragraphs"] for article in json.loads(path.read_bytes())["data"]]
        asked = (each for article in articles for paragraph in article for each in paragraph["qas"])
        questions = {each["id"]: (each["question"], each["answers"][0]["text"]) for each in asked}
        return [[paragraph["context"] for paragraph in article] for article in articles], questions
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a file of XQuAD: {error!r}") from None


def passages(client, collection, question):
    agent = {"retrieval": {"collections": [collection]}}
    *added, _ = client.session("u", "s", model="gpt-4o").assemble(question, agent=agent, preview=True).body["messages"]
    return " ".join(each["content"] for each in added)


def measure(folder):
    sets = {language: read(folder / f"xquad.{language}.json") for language in LANGUAGES}
    with tempfile.TemporaryDirectory() as data, Server(data) as server:
        for language, (articles, _) in sets.items():
            for number, paragraphs in enumerate(articles):
                document = {"collection": language, "document_id": f"d{number}", "text": "\n\n".join(paragraphs)}
                server.client.call("PutDocument", document=document)
        server.settle(1800)
        yield f"XQuAD, {len(sets['en'][1]):,} questions: answer sent", "contextd", "BM25"
        for asked, written in itertools.product(LANGUAGES, repeat=2):
            articles, theirs = sets[written]
            pairs = [(question, theirs[each][1]) for each, (question, _) in sets[asked][1].items()]
            ours = [passages(server.client, written, question) for question, _ in pairs]
            search, room = Bm25(itertools.chain(*articles)), statistics.mean(map(len, ours))
            rival = [within(room, search.ranked(question)) for question, _ in pairs]
            shares = (
                statistics.mean(answer in shown for (_, answer), shown in zip(pairs, side, strict=True))
                for side in (ours, rival)
            )
            yield f"{asked} questions, {written} pages", *(f"{share:.3f}" for share in shares)
