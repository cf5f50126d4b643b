"""The plain keyword search that recall is measured beside."""

import re
import sqlite3


def terms(text):
    """Words, and for Chinese each pair of characters."""
    runs = re.findall(r"[一-鿿]+|[^\W一-鿿]+", text)
    pairs = (re.findall(r"(?=([一-鿿]{2}))", run) or [run] for run in runs)
    return [term for each in pairs for term in each]


class Bm25:
    def __init__(self, texts):
        self.texts, self.index = list(texts), sqlite3.connect(":memory:")
        self.index.execute("CREATE VIRTUAL TABLE texts USING fts5(body, tokenize=porter)")
        self.index.executemany("INSERT INTO texts VALUES (?)", ([" ".join(terms(text))] for text in self.texts))

    def ranked(self, question):
        query = " OR ".join(f'"{term}"' for term in terms(question)) or '""'
        rows = self.index.execute("SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank", [query])
        return [self.texts[row - 1] for (row,) in rows]


def within(characters, texts):
    """The first of them, up to the one that reaches so many characters."""
    taken = ""
    for text in texts:
        if len(taken) >= characters:
            break
        taken += f"{text} "
    return taken
