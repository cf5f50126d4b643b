#include <libxml/parser.h>
#include <zip.h>

#include <map>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "re2/re2.h"
#include "retrieval/text/blocks.h"
#include "service/cli/documents/converters.h"

namespace contextd {
namespace {

using Document = std::unique_ptr<xmlDoc, void (*)(xmlDoc*)>;

absl::string_view View(const xmlChar* text) { return text == nullptr ? "" : reinterpret_cast<const char*>(text); }

// These take null for a missing node, so that lookups chain.
std::vector<const xmlNode*> Children(const xmlNode* node) {
  std::vector<const xmlNode*> children;
  for (const xmlNode* child = node != nullptr ? node->children : nullptr; child != nullptr; child = child->next) {
    if (child->type == XML_ELEMENT_NODE) children.push_back(child);
  }
  return children;
}

const xmlNode* Child(const xmlNode* node, absl::string_view name) {
  for (const xmlNode* child : Children(node)) {
    if (View(child->name) == name) return child;
  }
  return nullptr;
}

// Elements of that name, at any depth: a form's content controls wrap rows and cells.
std::vector<const xmlNode*> Outermost(const xmlNode* parent, absl::string_view name) {
  std::vector<const xmlNode*> found;
  for (const xmlNode* child : Children(parent)) {
    const std::vector<const xmlNode*> inside = View(child->name) == name ? std::vector{child} : Outermost(child, name);
    found.insert(found.end(), inside.begin(), inside.end());
  }
  return found;
}

std::string Attribute(const xmlNode* node, absl::string_view name = "val") {
  for (const xmlAttr* each = node != nullptr ? node->properties : nullptr; each != nullptr; each = each->next) {
    if (View(each->name) == name && each->children != nullptr) return std::string(View(each->children->content));
  }
  return "";
}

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

std::string TextIn(const xmlNode* node) {
  const absl::string_view name = View(node->name);
  if (name == "t") return node->children != nullptr ? std::string(View(node->children->content)) : "";
  if (name == "tab" || name == "br" || name == "cr") return " ";
  if (name == "noBreakHyphen") return "-";
  // A drawing is saved twice, for old readers and for new.
  const xmlNode* style = name == "r" ? Child(node, "rPr") : nullptr;
  if (name == "del" || name == "moveFrom" || name == "pPr" || name == "Fallback" || IsOn(Child(style, "vanish")))
    return "";
  std::string text;
  for (const xmlNode* child : Children(node))
    absl::StrAppend(&text, TextIn(child), View(child->name) == "p" ? " " : "");
  if (text.empty()) return text;
  if (IsOn(Child(style, "strike")) || IsOn(Child(style, "dstrike"))) return absl::StrCat("~~", text, "~~");
  const std::string position = Attribute(Child(style, "vertAlign"));
  return absl::EndsWith(position, "script") ? absl::StrCat(position == "superscript" ? "^(" : "_(", text, ")") : text;
}

class Writer {
 public:
  Writer(const xmlNode* styles, const xmlNode* numbering) {
    for (const xmlNode* style : Children(styles)) styles_[Attribute(style, "styleId")] = style;
    std::map<std::string, const xmlNode*> kinds;
    for (const xmlNode* node : Children(numbering)) {
      if (View(node->name) == "abstractNum") kinds[Attribute(node, "abstractNumId")] = node;
      if (View(node->name) == "num") lists_[Attribute(node, "numId")] = kinds[Attribute(Child(node, "abstractNumId"))];
    }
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
  void AddParagraph(const xmlNode* paragraph) {
    static const LazyRE2 kHeading = {"(?i)heading ([1-6])"};
    const std::string text = OneLine(TextIn(paragraph));
    if (text.empty()) return;
    const xmlNode* properties = Child(paragraph, "pPr");
    // A style's id is in the language of whoever wrote the file, but its name is in English.
    const xmlNode* style = styles_[Attribute(Child(properties, "pStyle"))];
    const std::string name = Attribute(Child(style, "name"));
    int level = absl::EqualsIgnoreCase(name, "title") ? 1 : 0;
    RE2::FullMatch(name, *kHeading, &level);
    if (level == 1 && page.text.empty()) page.title = text;
    const xmlNode* list = Child(properties, "numPr");
    const std::string mark = level > 0 ? std::string(level, '#') + " "
                                       : ListMark(list != nullptr ? list : Child(Child(style, "pPr"), "numPr"));
    absl::StrAppend(&page.text, mark, text, "\n");
  }

  std::string ListMark(const xmlNode* list) {
    const std::string id = Attribute(Child(list, "numId"));
    if (id.empty() || id == "0") return "";
    int depth = 0;
    if (!absl::SimpleAtoi(Attribute(Child(list, "ilvl")), &depth)) depth = 0;
    std::map<int, int>& counts = counts_[id];
    counts.erase(counts.upper_bound(depth), counts.end());
    const std::string indent = depth > 0 ? "  " : "";
    for (const xmlNode* level : Children(lists_[id])) {
      if (Attribute(level, "ilvl") == absl::StrCat(depth) && Attribute(Child(level, "numFmt")) != "bullet")
        return absl::StrCat(indent, ++counts[depth], ". ");
    }
    return indent + "- ";
  }

  void AddTable(const xmlNode* table) {
    for (const xmlNode* row : Outermost(table, "tr")) {
      for (const xmlNode* cell : Outermost(row, "tc")) {
        absl::StrAppend(&page.text, "| ", OneLine(TextIn(cell)), " ");
        uint8_t columns = 1;
        if (uint32_t span = 0; absl::SimpleAtoi(Attribute(Child(Child(cell, "tcPr"), "gridSpan")), &span))
          columns = span;
        for (; columns > 1; --columns) page.text += "| ";
      }
      page.text += "|\n";
    }
    page.text += "\n";
  }

  std::map<std::string, const xmlNode*> styles_;
  std::map<std::string, const xmlNode*> lists_;
  // By list, then by depth.
  std::map<std::string, std::map<int, int>> counts_;
};

}  // namespace

absl::StatusOr<Converted> ConvertDocx(const std::filesystem::path& file) {
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open(file.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) return Invalid("it is not a Word document, or it has a password");
  const Document body = ReadPart(archive.get(), "word/document.xml");
  if (!body) return Invalid("its text is missing, damaged, or larger than 64 MB");
  const Document styles = ReadPart(archive.get(), "word/styles.xml");
  const Document numbering = ReadPart(archive.get(), "word/numbering.xml");
  Writer writer(RootOf(styles), RootOf(numbering));
  writer.AddBlocks(RootOf(body));
  return std::move(writer.page);
}

}  // namespace contextd
