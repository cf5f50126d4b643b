"""Counts from a tokenizer.json, against the library that defines the file."""

import json
import random

import pytest
from harness.server import ROOT, run
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

PIECES = [
    "the",
    " order",
    "'s",
    "'LL",
    "  ",
    "\n\n",
    "\r\n",
    "\t",
    "2024",
    "7",
    "订单",
    "号码",
    "。",
    "🙂",
    "e\u0301",
    "é",
]
PIECES += ["foo_bar()", " -> ", "ひらがな", "Привет", "\u00a0", "!!!", "A"]


def split(pattern):
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def words(digits):
    letters = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
    return split(letters + digits + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+")


BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
DESIGNS = {
    "gpt2": ([pre_tokenizers.ByteLevel(add_prefix_space=False)], None, False),
    "qwen": ([words(r"\p{N}"), BYTES], normalizers.NFC(), False),
    "llama": ([words(r"\p{N}{1,3}"), BYTES], None, True),
    "deepseek": ([split(r"\p{N}{1,3}"), split("[一-龥]+"), words(r"\p{N}"), BYTES], None, False),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_counts_equal_the_librarys(start, tmp_path, design):
    steps, normalizer, whole_words = DESIGNS[design]
    corpus = [(ROOT / "examples" / name).read_text() for name in ("support.json", "travel.zh.json")]
    tokenizer = Tokenizer(models.BPE(ignore_merges=whole_words))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    if normalizer:
        tokenizer.normalizer = normalizer
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(corpus + PIECES * 9, trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    model = {"tokenizer": "tokenizer.json", "overhead": {"request": 0, "message": 0}}
    (tmp_path / "catalog.yaml").write_text(json.dumps({"models": {"own": model}}))
    server = start(f"--catalog_file={tmp_path}/catalog.yaml", "--embedder_dir=none")

    rng = random.Random(1)
    texts = ["x" + "".join(rng.choices(PIECES, k=20)) + "x" for _ in range(150)] + [text[:3000] for text in corpus]
    session = server.client.session("u", "s", model="own")
    counted = [session.assemble(text, preview=True).reply.input_tokens for text in texts]
    assert counted == [len(tokenizer.encode(text).ids) for text in texts]


def test_a_tokenizer_of_another_kind_is_refused_by_name(tmp_path):
    Tokenizer(models.WordPiece({"[UNK]": 0})).save(str(tmp_path / "pieces.json"))
    (tmp_path / "catalog.yaml").write_text("models: {own: {tokenizer: pieces.json}}")
    refused = run("replay", ROOT / "examples/support.json", f"--catalog_file={tmp_path}/catalog.yaml")
    assert refused.returncode == 1 and "pieces.json" in refused.stderr and "BPE" in refused.stderr
