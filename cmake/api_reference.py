"""Prints docs/api.md, from the comments in proto/contextd/v1."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import descriptor_pb2 as pb

PROTOS = Path(__file__).parents[1] / "proto"
FILES = "service assemble session message agent shaping memory knowledge tasks calls audit warning catalog".split()
Comments = dict[tuple[int, ...], str]


def link(type_name: str) -> str:
    name = type_name.rsplit(".", 1)[-1]
    return f"[{name}](#{name.lower()})" if type_name.startswith(".contextd.") else name


def type_of(field: pb.FieldDescriptorProto, message: pb.DescriptorProto) -> str:
    for entry in message.nested_type:
        if field.type_name.endswith(f".{entry.name}"):
            return "map of " + " to ".join(type_of(each, entry) for each in entry.field)
    name = link(field.type_name) or field.Type.Name(field.type).removeprefix("TYPE_").lower()
    return (
        f"repeated {name}"
        if field.label == field.LABEL_REPEATED
        else f"optional {name}"
        if field.proto3_optional
        else name
    )


def table(*rows: tuple[str, ...]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) if rows[1:] else ""


def fields(message: pb.DescriptorProto, place: tuple[int, int], comments: Comments) -> Iterator[tuple[str, ...]]:
    introduced = set()
    for number, field in enumerate(message.field):
        comment = comments.get((*place, 2, number), "")
        if field.HasField("oneof_index") and not field.proto3_optional:
            about = "" if field.oneof_index in introduced else comments.get((*place, 8, field.oneof_index), "")
            introduced.add(field.oneof_index)
            comment = " ".join(
                filter(None, [f"One of `{message.oneof_decl[field.oneof_index].name}`.", about, comment])
            )
        yield f"`{field.name}`", type_of(field, message), comment


def sections(file: pb.FileDescriptorProto) -> Iterator[str]:
    # A comment's key is the path of field numbers and indexes that leads to its subject in the descriptor.
    comments = {
        tuple(each.path): " ".join(each.leading_comments.split()).replace("<", "&lt;").replace("|", "\\|")
        for each in file.source_code_info.location
    }
    yield f"## {Path(file.name).name}"
    for at, service in enumerate(file.service):
        rows = [
            (f"`{each.name}`", link(each.input_type), link(each.output_type), comments[6, at, 2, number])
            for number, each in enumerate(service.method)
        ]
        yield from (comments[6, at], table(("call", "request", "reply", ""), *rows))
    for at, message in enumerate(file.message_type):
        yield from (
            f"### {message.name}",
            comments[4, at],
            table(("field", "type", ""), *fields(message, (4, at), comments)),
        )
    for at, enum in enumerate(file.enum_type):
        values = [(f"`{each.name}`", comments[5, at, 2, number]) for number, each in enumerate(enum.value)]
        yield from (f"### {enum.name}", comments[5, at], table(("value", ""), *values))


if __name__ == "__main__":
    sources = sorted(PROTOS.glob("contextd/v1/*.proto"), key=lambda path: FILES.index(path.stem))
    compiled = subprocess.check_output(["protoc", f"-I{PROTOS}", "--include_source_info", "-o/dev/stdout", *sources])
    files = sorted(pb.FileDescriptorSet.FromString(compiled).file, key=lambda file: FILES.index(Path(file.name).stem))
    parts = ["# API reference", "`make docs` writes this page from [proto/contextd/v1](../proto/contextd/v1)."]
    print("\n\n".join(filter(None, parts + [part for file in files for part in sections(file)])))
