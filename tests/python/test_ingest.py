"""`contextd ingest` on files that Word's and PDF's own libraries wrote."""

import docx
import pytest
from contextd.v1.knowledge_pb2 import GetDocumentRequest
from docx.oxml import OxmlElement
from harness.server import run
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

RATES = [["Zone", "Days", "Fee"], ["North", "2", "4,50"], ["South", "5", "9,00"]]


@pytest.fixture
def ingest(server, tmp_path):
    def load(name, *flags):
        done = run("ingest", tmp_path, f"--collection={tmp_path.name}", f"--server={server.address}", *flags)
        assert done.returncode == 0, done.stderr
        load.output = done.stdout
        return server.client.call(GetDocumentRequest(collection=tmp_path.name, document_id=name)).document

    return load


def test_front_matter_and_components_are_not_text(ingest, tmp_path):
    page = (
        '---\ntitle: "Returns: a guide"\nlayout: wide\n---\nimport {\n  Tab,\n} from "@theme/Tabs";\n\n'
        '<Tab label="In Canada" style={{a: 1}}>\nYou have 30 days.{/* check */}\n</Tab>\n```jsx\n<Tab />\n```\n'
    )
    (tmp_path / "a.mdx").write_text(page, encoding="utf-8-sig", newline="\r\n")
    document = ingest("a.mdx")
    assert document.title == "Returns: a guide"
    assert document.text == "**In Canada**\nYou have 30 days.\n\n```jsx\n<Tab />\n```"


def test_a_page_is_read_in_its_own_encoding_without_its_menus(ingest, tmp_path):
    page = '<html><head><meta charset="gbk"><title>退货</title></head><nav>首页</nav><h1>七天无理由</h1><p>运费自理'
    (tmp_path / "a.html").write_text(page, encoding="gbk")
    document = ingest("a.html")
    assert (document.title, document.text) == ("退货", "# 七天无理由\n运费自理")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_spreadsheet_becomes_a_table(ingest, tmp_path, delimiter):
    rows = [delimiter.join(f'"{cell}"' for cell in row) for row in [*RATES, ["", "", ""], ["Far\nisles", "", "1"]]]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8-sig", newline="\r\n")
    assert ingest("a.csv").text.splitlines() == [
        "| Zone | Days | Fee |",
        "|---|---|---|",
        "| North | 2 | 4,50 |",
        "| South | 5 | 9,00 |",
        "| Far isles |  | 1 |",
    ]


def test_a_word_document_keeps_its_headings_steps_and_tables(ingest, tmp_path):
    word = docx.Document()
    word.add_heading("Shipping", 1)
    word.add_paragraph("Pack it.", style="List Number")
    word.add_paragraph("Post it ", style="List Number").add_run("today").font.strike = True
    table = word.add_table(0, 3)
    for row in RATES[:2]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    # A form wraps a row in a content control.
    row, control, content = table.rows[1]._tr, OxmlElement("w:sdt"), OxmlElement("w:sdtContent")
    row.addprevious(control)
    control.append(content)
    content.append(row)
    word.save(tmp_path / "a.docx")
    document = ingest("a.docx")
    assert document.title == "Shipping"
    assert document.text == "# Shipping\n1. Pack it.\n2. Post it ~~today~~\n| Zone | Days | Fee |\n| North | 2 | 4,50 |"


def test_a_pdf_has_its_paragraphs_joined_and_its_rows_kept(ingest, tmp_path):
    prose = " ".join(["Parcels that weigh more than a large dog travel by road and take a little longer."] * 4)
    story = [Paragraph(prose, getSampleStyleSheet()["Normal"]), Table(RATES, colWidths=90, spaceBefore=20)]
    SimpleDocTemplate(str(tmp_path / "a.pdf")).build(story)
    assert ingest("a.pdf").text.splitlines() == [prose, *(" | ".join(row) for row in RATES)]


def test_what_is_skipped_is_listed_with_its_cause_and_is_not_pruned(ingest, tmp_path):
    (tmp_path / "a.txt").write_text("Open daily.")
    (tmp_path / "b.csv").write_text("Zone,Fee\nNorth,4")
    ingest("b.csv")
    (tmp_path / "b.csv").write_text("Zone,Fee\nNörd,4", encoding="utf-16")
    for name in ("c.docx", "d.pdf", "e.png", "~$c.docx"):
        (tmp_path / name).write_text("not what it seems")
    assert "North" in ingest("b.csv", "--prune").text
    lines = ingest.output.splitlines()
    for line, words in zip(
        lines, [("b.csv", "UTF-8"), ("c.docx", "not a Word"), ("d.pdf", "damaged"), ("e.png",)], strict=False
    ):
        assert all(word in line for word in words), line
    assert len(lines) == 5


@pytest.mark.parametrize("opening", ["", "sep=;\n", "Rates, 2026\n\n", "Rates, 2026;;\n;;\n"])
def test_a_sheet_has_its_header_under_any_title(ingest, tmp_path, opening):
    (tmp_path / "a.csv").write_text(opening + "\n".join(map(";".join, RATES)), newline="\r\n")
    table = "| Zone | Days | Fee |\n|---|---|---|\n| North | 2 | 4,50 |\n| South | 5 | 9,00 |"
    assert ingest("a.csv").text.strip().removeprefix("Rates, 2026\n\n") == table
