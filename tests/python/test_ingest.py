"""`contextd ingest` on files that Word's and PDF's own libraries wrote."""

import zipfile

import docx
import pytest
from contextd.v1.knowledge_pb2 import GetDocumentRequest
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls
from harness.server import run
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import BalancedColumns, Paragraph, SimpleDocTemplate, Table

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
        '<Tab label="In Canada" style={{a: 1}}>\nYou have `<Days>`.{/* check */}\n</Tab>\n```jsx\n<Tab />\n```\n'
    )
    (tmp_path / "a.mdx").write_text(page, encoding="utf-8-sig", newline="\r\n")
    document = ingest("a.mdx")
    assert document.title == "Returns: a guide"
    assert document.text == "**In Canada**\nYou have `<Days>`.\n\n```jsx\n<Tab />\n```"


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
    (tmp_path / "b.csv").write_text("Zone,Fee\nNörd,4", encoding="cp1252")
    for name in ("c.docx", "d.pdf", "e.png", "~$c.docx"):
        (tmp_path / name).write_text("not what it seems")
    assert "North" in ingest("b.csv", "--prune").text
    lines = ingest.output.splitlines()
    for line, words in zip(
        lines, [("b.csv", "--encoding"), ("c.docx", "not a Word"), ("d.pdf", "damaged"), ("e.png",)], strict=False
    ):
        assert all(word in line for word in words), line
    assert len(lines) == 5


@pytest.mark.parametrize("opening", ["", "sep=;\n", "Rates, 2026\n\n", "Rates, 2026;;\n;;\n"])
def test_a_sheet_has_its_header_under_any_title(ingest, tmp_path, opening):
    (tmp_path / "a.csv").write_text(opening + "\n".join(map(";".join, RATES)), newline="\r\n")
    table = "| Zone | Days | Fee |\n|---|---|---|\n| North | 2 | 4,50 |\n| South | 5 | 9,00 |"
    assert ingest("a.csv").text.strip().removeprefix("Rates, 2026\n\n") == table


@pytest.mark.parametrize(
    ("text", "label", "encoding"),
    [("王喆和朱镕基的退货。", "gb2312", "gb18030"), ("“Café” costs €4.", "iso-8859-1", "cp1252")],
)
def test_a_label_has_the_meaning_that_the_web_gives_it(ingest, tmp_path, text, label, encoding):
    (tmp_path / "a.html").write_text(f'<meta charset="{label}"><p>{text}</p>', encoding=encoding)
    assert ingest("a.html").text == text
    (tmp_path / "b.txt").write_text(text, encoding=encoding)
    (tmp_path / "c.txt").write_text(text, encoding="utf-16")
    refused = run("ingest", tmp_path, "--collection=c", "--server=127.0.0.1:1")
    assert refused.returncode != 0 and "b.txt" in refused.stderr and "--encoding" in refused.stderr
    assert [ingest(name, f"--encoding={label}").text for name in ("b.txt", "c.txt")] == [text, text]


def test_word_keeps_its_numbers_merged_cells_struck_styles_and_marks_an_equation(ingest, tmp_path):
    word = docx.Document()
    word.add_paragraph("Pack it.", style="List Number")
    word.add_paragraph("Then wait.")
    word.add_paragraph("Post it.", style="List Number")
    word.styles.add_style("Old", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.strike = True
    word.add_paragraph("It costs ").add_run("9", "Old")
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    word.add_paragraph("Pay ")._p.append(parse_xml(f"<m:oMath {nsdecls('m')}>{half}</m:oMath>"))
    table = word.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "North"
    table.cell(0, 1).text, table.cell(1, 1).text = "Air", "Road"
    word.save(tmp_path / "a.docx")
    lines = ingest("a.docx").text.splitlines()
    assert lines[:4] == ["1. Pack it.", "Then wait.", "2. Post it.", "It costs ~~9~~"]
    assert "equation" in lines[4] and "12" not in lines[4]
    assert lines[5:] == ["| North | Air |", "| North | Road |"]


def test_a_footnote_stands_where_it_is_referred_to(ingest, tmp_path):
    word = docx.Document()
    mark = word.add_paragraph("Returns are free.").add_run()
    mark.font.superscript = True
    mark._r.append(parse_xml(f'<w:footnoteReference {nsdecls("w")} w:id="2"/>'))
    word.save(tmp_path / "a.docx")
    note = '<w:footnote w:id="2"><w:p><w:r><w:footnoteRef/><w:t>Not for bicycles.</w:t></w:r></w:p></w:footnote>'
    with zipfile.ZipFile(tmp_path / "a.docx", "a") as archive:
        archive.writestr("word/footnotes.xml", f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>")
    assert ingest("a.docx").text == "Returns are free.[note: Not for bicycles.]"


def test_a_pdf_in_two_columns_is_read_down_each(ingest, tmp_path):
    rules = [
        f"Rule {number} says that parcels of class {number} travel by road and may take longer." for number in range(16)
    ]
    style = getSampleStyleSheet()["Normal"]
    columns = BalancedColumns([Paragraph(" ".join(rules[at : at + 8]), style) for at in (0, 8)], innerPadding=24)
    SimpleDocTemplate(str(tmp_path / "a.pdf")).build([columns])
    assert " ".join(ingest("a.pdf").text.split()) == " ".join(rules)


def test_what_a_style_strikes_out_of_a_page_is_marked(ingest, tmp_path):
    page = '<style>.was { text-decoration: line-through }</style><p>Now 5, <span class="was">9</span> <del>12</del>'
    (tmp_path / "a.html").write_text(page)
    assert ingest("a.html").text == "Now 5, ~~9~~ ~~12~~"


@pytest.mark.parametrize("first", ["标题: 利润", '"title": Margins', "last updated: May", "og.title: Margins"])
def test_an_audience_is_read_whatever_field_comes_before_it(ingest, tmp_path, first):
    (tmp_path / "a.md").write_text(f"---\n{first}\naudience: staff\n---\nOur margin is 40%.")
    assert ingest("a.md").metadata["audience"] == "staff"


def test_a_pages_audience_is_read_from_its_head(ingest, tmp_path):
    (tmp_path / "a.html").write_text('<html><head><META content="staff" name="Audience"></head><p>Our margin is 40%.')
    assert dict(ingest("a.html").metadata) == {"audience": "staff"}
