#pragma once

#include <libxml/tree.h>

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace contextd::xml {

inline absl::string_view View(const xmlChar* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// These take null for a missing node, so that lookups chain.
inline std::vector<const xmlNode*> Children(const xmlNode* node) {
  std::vector<const xmlNode*> children;
  for (const xmlNode* child = node != nullptr ? node->children : nullptr; child != nullptr; child = child->next) {
    if (child->type == XML_ELEMENT_NODE) children.push_back(child);
  }
  return children;
}

inline const xmlNode* Child(const xmlNode* node, absl::string_view name) {
  for (const xmlNode* child : Children(node)) {
    if (View(child->name) == name) return child;
  }
  return nullptr;
}

// Elements of that name, at any depth: a form's content controls wrap rows and cells.
inline std::vector<const xmlNode*> Outermost(const xmlNode* parent, absl::string_view name) {
  std::vector<const xmlNode*> found;
  for (const xmlNode* child : Children(parent)) {
    const std::vector<const xmlNode*> inside = View(child->name) == name ? std::vector{child} : Outermost(child, name);
    found.insert(found.end(), inside.begin(), inside.end());
  }
  return found;
}

inline std::string Attribute(const xmlNode* node, absl::string_view name = "val") {
  for (const xmlAttr* each = node != nullptr ? node->properties : nullptr; each != nullptr; each = each->next) {
    if (View(each->name) == name && each->children != nullptr) return std::string(View(each->children->content));
  }
  return "";
}

}  // namespace contextd::xml
