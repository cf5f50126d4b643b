"""Fits weights.tsv to the tables in examples/, and prints how well a fit reads rows that it has not seen.

usage: fit.py PRINT_FEATURES
"""

import re
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, diags
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

FOLDER = Path(__file__).parent.parent
SENSES = re.findall(r"^\| `(\w+)` \|", (FOLDER / "examples/README.md").read_text(), re.MULTILINE)
# Each of its rows counts for more and more, until it is read right.
MISREAD = "misread.tsv"
# These tables are all on one subject, which would skew the other senses. So they teach only their own.
NARROW, NARROW_SENSES = "*_forgetting.tsv", ("forget", "agrees")
# Higher follows the rows more closely.
CLOSENESS = 30
# Weights are stored in tenths. Smaller ones than this are left out, which keeps the file small.
LEAST_TENTHS = 10
HELD_OUT = 5
# Added to each bias, since a fit finds too few in sentences that it has not seen.
LEAN = 6

Flags = NDArray[np.bool_]
Tenths = NDArray[np.int64]


@dataclass
class Row:
    sentence: str
    senses: list[str]
    misread: bool
    narrow: bool


def read_rows() -> list[Row]:
    """A row of misread.tsv replaces any other with its sentence."""
    rows = {}
    for table in sorted((FOLDER / "examples").glob("*.tsv"), key=lambda path: (path.name == MISREAD, path)):
        for number, line in enumerate(table.read_text(encoding="utf-8-sig").splitlines(), 1):
            labels, _, sentence = line.partition("\t")
            senses = labels.removeprefix("-").split()
            if line.strip() and (not sentence or not set(senses) <= set(SENSES)):
                sys.exit(f"{table}:{number}: a row is some of {' '.join(SENSES)} or -, then a tab and a sentence")
            if sentence not in rows or not table.match(NARROW):
                rows[sentence] = Row(sentence, senses, table.name == MISREAD, table.match(NARROW))
    return [row for row in rows.values() if row.sentence]


def features_of(rows: list[Row], printer: str) -> tuple[csr_matrix, NDArray[np.str_]]:
    """The features, scaled as reading.cc scales them, and their names."""
    printed = subprocess.check_output([printer], input="".join(f"{row.sentence}\n" for row in rows).encode())
    features = [line.split("\t") for line in printed.decode().split("\n")[:-1]]
    counter = CountVectorizer(analyzer=list)
    counts = counter.fit_transform(features)
    scales = diags([len(each) ** -0.5 for each in features])
    return csr_matrix(scales @ counts), counter.get_feature_names_out()


def says(tenths: Tenths, features: csr_matrix, margin: Flags | None = None) -> Flags:
    """With `margin`, which is the truth, a near thing counts as wrong."""
    sums = features @ tenths[:-1] + tenths[-1]
    return np.asarray(sums >= (0 if margin is None else np.where(margin, 5, -5)))


def fit(features: csr_matrix, truth: Flags, misread: Flags) -> Tenths:
    """One sense's weights, and then its bias."""
    # A rare sense counts for more, or the fit would seldom dare to find it.
    counts = np.where(truth, ((~truth).sum() / truth.sum()) ** 0.5, 1)
    model = LogisticRegression(C=CLOSENESS, solver="liblinear", random_state=0, intercept_scaling=3)
    for _ in range(12):
        large = abs(model.fit(features, truth, counts).coef_[0]) * 10 >= LEAST_TENTHS
        model.fit(features[:, large], truth, counts)
        tenths = np.zeros(features.shape[1] + 1, dtype=np.int64)
        tenths[np.append(large, True)] = np.rint(np.append(model.coef_[0], model.intercept_) * 10)
        tenths[-1] += LEAN
        wrong = misread & (says(tenths, features, truth) != truth)
        if not wrong.any():
            return tenths
        counts[wrong] *= 3
    sys.exit(f"two rows of {MISREAD} contradict each other")


def main() -> None:
    rows = read_rows()
    everything, names = features_of(rows, sys.argv[1])
    misread = np.array([row.misread for row in rows])
    broad = np.array([not row.narrow for row in rows])
    held_out = np.array([zlib.crc32(row.sentence.encode()) % HELD_OUT == 0 for row in rows]) & ~misread
    is_word = np.array([name.startswith(" ") for name in names])
    small_talk = np.array(["smalltalk" in row.senses for row in rows]) & broad
    print(
        f"{len(rows):,} rows, {held_out.sum():,} held out\n\n| sense | rows | precision | recall |\n|---|--:|--:|--:|"
    )
    weights = np.zeros((len(names) + 1, len(SENSES) + 1), dtype=np.int64)
    for column, sense in enumerate(SENSES):
        used = broad | (sense in NARROW_SENSES)
        held, seen = used & held_out, used & ~held_out
        # A feature counts if two rows have it, or one that was misread.
        common = (everything > 0).T @ (used * (1 + misread)) >= 2
        features = everything[:, common]
        truth = np.array([sense in row.senses for row in rows]) & used
        found = says(fit(features[seen], truth[seen], misread[seen]), features[held])
        if sense == "smalltalk":
            found &= everything[held] @ (is_word & (everything.T @ (small_talk & seen) == 0)) == 0
        right = (found & truth[held]).sum()
        print(f"| `{sense}` | {truth.sum():,} | {right / found.sum():.2f} | {right / truth[held].sum():.2f} |")
        weights[np.append(common, True), column] = fit(features[used], truth[used], misread[used])
    # A sentence with any other word is not small talk.
    weights[:-1, -1] = is_word & (everything.T @ small_talk > 0)
    with (FOLDER / "weights.tsv").open("w", encoding="utf-8") as file:
        for name, tenths in zip([*names, ""], weights, strict=True):
            if cells := [f"{chr(ord('a') + sense)}{weight}" for sense, weight in enumerate(tenths) if weight]:
                print(name, " ".join(cells), sep="\t", file=file)


if __name__ == "__main__":
    main()
