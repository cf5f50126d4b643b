#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace contextd {

// A JSON value that keeps what a model would notice: the order of members and every digit of a number.
struct Json {
  enum class Type : uint8_t { kNull, kBool, kNumber, kString, kArray, kObject, kRaw };

  static const Json kNull;
  static constexpr int kMaxDepth = 64;
  static constexpr int kMaxValues = 1'000'000;

  static absl::StatusOr<Json> Parse(absl::string_view text, int most_values = kMaxValues);
  static Json String(absl::string_view text) { return {.type = Type::kString, .text = std::string(text)}; }
  static Json Number(int64_t number) { return {.type = Type::kNumber, .text = std::to_string(number)}; }
  static Json Bool(bool value) { return {.type = Type::kBool, .text = value ? "true" : "false"}; }
  // Valid JSON text, which Dump writes as it is.
  static Json Raw(absl::string_view json) { return {.type = Type::kRaw, .text = std::string(json)}; }
  // The same, without a copy. `json` must outlive it.
  static Json Lent(const std::string& json) { return {.type = Type::kRaw, .lent = &json}; }
  static Json Array() { return {.type = Type::kArray}; }
  static Json Object() { return {.type = Type::kObject}; }

  bool is_null() const { return type == Type::kNull; }
  bool is_string() const { return type == Type::kString; }
  bool is_array() const { return type == Type::kArray; }
  bool is_object() const { return type == Type::kObject; }

  // An object's member. A null value when there is none, so lookups chain.
  const Json& operator[](absl::string_view name) const {
    const Json* member = Find(name);
    return member != nullptr ? *member : kNull;
  }
  // Null when there is none. Of two with one name, it is the last.
  const Json* Find(absl::string_view name) const {
    for (size_t at = is_object() ? items.size() : 0; at-- > 0;) {
      if (items[at].key == name) return &items[at];
    }
    return nullptr;
  }
  // The text of a raw value, a number or a boolean.
  const std::string& written() const { return lent != nullptr ? *lent : text; }
  // An array's elements, or any other value alone.
  absl::Span<const Json> values() const { return is_array() ? items : absl::MakeConstSpan(this, 1); }
  std::optional<int64_t> AsInteger() const;
  std::optional<double> AsDouble() const;

  // Appends a member to an object.
  Json& Add(absl::string_view name, Json value);
  void Remove(absl::string_view name);
  // A member to change, which is added as null if there is none.
  Json& Ensure(absl::string_view name);
  // A member to change, or null.
  Json* Find(absl::string_view name) { return const_cast<Json*>(std::as_const(*this).Find(name)); }
  // Replaces a member in its place, or appends it.
  Json& Set(absl::string_view name, Json value);

  // Compact, with characters outside ASCII left as they are.
  std::string Dump() const;
  // About the size of that, without escapes.
  size_t RoughSize() const;

  Type type = Type::kNull;
  std::string key;          // Its name, when it is a member of an object.
  std::string text;         // A string's value, or a number or boolean as it was written.
  std::vector<Json> items;  // An array's elements or an object's members.
  // Where it stood in the text that Parse read.
  uint32_t begin = 0;
  uint32_t end = 0;
  const std::string* lent = nullptr;
};

// The object that ends a model's reply, which may have thoughts, a code fence or a word of its own around it.
absl::StatusOr<Json> ObjectInReply(absl::string_view text);

// `text` as a JSON string, quotes included.
std::string Quoted(absl::string_view text);

}  // namespace contextd
