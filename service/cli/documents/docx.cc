#include <libxml/parser.h>
#include <zip.h>

#include <map>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "re2/re2.h"
#include "retrieval/text/blocks.h"
#include "service/cli/documents/converters.h"
#include "service/cli/documents/word_numbers.h"
#include "service/cli/documents/xml.h"

namespace contextd {
namespace {

using xml::Attribute, xml::Child, xml::Children, xml::Outermost, xml::View;
using Document = std::unique_ptr<xmlDoc, void (*)(xmlDoc*)>;

// Null if the archive has no such part, or it is not XML.
Document ReadPart(zip_t* archive, const char* name) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> part(zip_fopen(archive, name, 0), zip_fclose);
  std::string bytes;
  std::string buffer(1 << 16, '\0');
  for (int64_t size = 0;
       part && bytes.size() <= kMostUnpacked && (size = zip_fread(part.get(), buffer.data(), buffer.size())) > 0;)
    bytes.append(buffer, 0, size);
  return {xmlReadMemory(bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr,
                        XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING),
          xmlFreeDoc};
}

const xmlNode* RootOf(const Document& document) { return document ? xmlDocGetRootElement(document.get()) : nullptr; }

bool IsOn(const xmlNode* flag) { return flag != nullptr && Attribute(flag) != "0" && Attribute(flag) != "false"; }

class Writer {
 public:
  Writer(const xmlNode* styles, const xmlNode* numbering) : numbers_(numbering) {
    for (const xmlNode* style : Children(styles)) styles_[Attribute(style, "styleId")] = style;
    styles_.erase("");
  }

  // Of footnotes.xml or endnotes.xml. Each goes where the text refers to it.
  void AddNotes(const xmlNode* notes) {
    for (const xmlNode* note : Children(notes))
      notes_[absl::StrCat(View(note->name), "Reference", Attribute(note, "id"))] = OneLine(TextIn(note, ""));
  }

  void AddBlocks(const xmlNode* parent) {
    for (const xmlNode* node : Children(parent)) {
      if (View(node->name) == "p") {
        AddParagraph(node);
      } else if (View(node->name) == "tbl") {
        AddTable(node);
      } else if (View(node->name) != "del") {
        AddBlocks(node);
      }
    }
  }

  Converted page;

 private:
  // From `own` properties, or from the `group` of that style or of one that it is based on. Null if none has it.
  const xmlNode* Inherited(const xmlNode* own, std::string style, const char* group, const char* name) {
    constexpr int kDeepest = 16;
    const xmlNode* found = Child(own, name);
    for (int depth = 0; found == nullptr && !style.empty() && depth < kDeepest; ++depth) {
      found = Child(Child(styles_[style], group), name);
      style = Attribute(Child(styles_[style], "basedOn"));
    }
    return found;
  }

  static std::string StyleOf(const xmlNode* paragraph) { return Attribute(Child(Child(paragraph, "pPr"), "pStyle")); }

  std::string MarkOf(const xmlNode* paragraph) {
    return numbers_.Next(Inherited(Child(paragraph, "pPr"), StyleOf(paragraph), "pPr", "numPr"));
  }

  // `style` is that of the paragraph around it.
  std::string TextIn(const xmlNode* node, const std::string& style) {
    const absl::string_view name = View(node->name);
    if (name == "t") return node->children != nullptr ? std::string(View(node->children->content)) : "";
    if (name == "tab" || name == "br" || name == "cr") return " ";
    if (name == "noBreakHyphen") return "-";
    if (name == "oMath") return "[equation]";
    if (absl::EndsWith(name, "noteReference"))
      return absl::StrCat("[note: ", notes_[absl::StrCat(name, Attribute(node, "id"))], "]");
    if (name == "object") return "[embedded object]";
    if (name == "pic" || name == "chart") return name == "pic" ? "[picture]" : "[chart]";
    const xmlNode* own = Child(node, "rPr");
    const auto property = [&](const char* wanted) -> const xmlNode* {
      if (name != "r") return nullptr;
      const xmlNode* found = Inherited(own, Attribute(Child(own, "rStyle")), "rPr", wanted);
      return found != nullptr ? found : Inherited(nullptr, style, "rPr", wanted);
    };
    // A drawing is saved twice, for old readers and for new.
    if (name == "del" || name == "moveFrom" || name == "pPr" || name == "Fallback" || IsOn(property("vanish")))
      return "";
    std::string text;
    for (const xmlNode* child : Children(node)) {
      if (View(child->name) != "p") {
        text += TextIn(child, style);
      } else {
        absl::StrAppend(&text, MarkOf(child), TextIn(child, StyleOf(child)), " ");
      }
    }
    if (text.empty()) return text;
    if (IsOn(property("strike")) || IsOn(property("dstrike"))) return absl::StrCat("~~", text, "~~");
    const std::string position = Attribute(property("vertAlign"));
    return absl::EndsWith(position, "script") && !text.starts_with("[note: ")
               ? absl::StrCat(position == "superscript" ? "^(" : "_(", text, ")")
               : text;
  }

  void AddParagraph(const xmlNode* paragraph) {
    static const LazyRE2 kHeading = {"(?i)heading ([1-6])"};
    // An empty one takes its number too.
    const std::string mark = MarkOf(paragraph);
    const std::string text = OneLine(TextIn(paragraph, StyleOf(paragraph)));
    if (text.empty()) return;
    // A style's id is in the language of whoever wrote the file, but its name is in English.
    const std::string name = Attribute(Child(styles_[StyleOf(paragraph)], "name"));
    int level = absl::EqualsIgnoreCase(name, "title") ? 1 : 0;
    RE2::FullMatch(name, *kHeading, &level);
    if (level == 1 && page.text.empty()) page.title = text;
    absl::StrAppend(&page.text,
                    level > 0 ? absl::StrCat(std::string(level, '#'), " ", OneLine(mark + text)) : mark + text, "\n");
  }

  // A merged cell's text stands in each of its rows and columns, but for one that is a whole row.
  void AddTable(const xmlNode* table) {
    constexpr size_t kWidest = 63;
    std::map<size_t, std::string> above;
    const auto count = [&](const xmlNode* node) {
      size_t number = 0;
      return absl::SimpleAtoi(Attribute(node), &number) ? std::min(number, kWidest) : 0;
    };
    for (const xmlNode* row : Outermost(table, "tr")) {
      size_t column = 0;
      for (; column < count(Child(Child(row, "trPr"), "gridBefore")); ++column) page.text += "| ";
      const std::vector<const xmlNode*> cells = Outermost(row, "tc");
      for (const xmlNode* cell : cells) {
        const xmlNode* merge = Child(Child(cell, "tcPr"), "vMerge");
        const std::string text = merge != nullptr && Attribute(merge) != "restart"
                                     ? above[column]
                                     : absl::StrReplaceAll(OneLine(TextIn(cell, "")), {{"|", "\\|"}});
        const size_t span = std::max<size_t>(count(Child(Child(cell, "tcPr"), "gridSpan")), 1);
        for (size_t i = 0; i < span; ++i) {
          above[column++] = text;
          absl::StrAppend(&page.text, "| ", i == 0 || cells.size() > 1 ? text + " " : "");
        }
      }
      page.text += "|\n";
    }
    page.text += "\n";
  }

  std::map<std::string, const xmlNode*> styles_;
  std::map<std::string, std::string> notes_;
  WordNumbers numbers_;
};

}  // namespace

absl::StatusOr<Converted> ConvertDocx(const DocumentFile& file) {
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open(file.path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) return Invalid("it is not a Word document, or it has a password");
  const Document body = ReadPart(archive.get(), "word/document.xml");
  if (!body) return Invalid("its text is missing, damaged, or larger than 64 MB");
  const Document styles = ReadPart(archive.get(), "word/styles.xml");
  const Document numbering = ReadPart(archive.get(), "word/numbering.xml");
  Writer writer(RootOf(styles), RootOf(numbering));
  for (const char* part : {"word/footnotes.xml", "word/endnotes.xml"})
    writer.AddNotes(RootOf(ReadPart(archive.get(), part)));
  writer.AddBlocks(RootOf(body));
  return std::move(writer.page);
}

}  // namespace contextd
