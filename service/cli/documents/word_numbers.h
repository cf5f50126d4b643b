#pragma once

#include <libxml/tree.h>

#include <map>
#include <set>
#include <string>

namespace contextd {

// Works out the numbers that Word shows before a document's paragraphs.
class WordNumbers {
 public:
  // It borrows the root of numbering.xml, which may be null.
  explicit WordNumbers(const xmlNode* numbering);

  // What goes before the next paragraph, such as "  8.2 " or "- ". `list` is its numPr, or null.
  std::string Next(const xmlNode* list);

 private:
  const xmlNode* LevelOf(const std::string& list, int depth);

  std::map<std::string, const xmlNode*> kinds_;
  std::map<std::string, const xmlNode*> lists_;
  // By kind, since lists of one kind go on from each other, and then by depth.
  std::map<std::string, std::map<int, int>> counts_;
  std::set<std::pair<std::string, int>> begun_;
};

}  // namespace contextd
