#include "base/json.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/rapidjson.h"
#include "base/status.h"
#include "base/unicode.h"

namespace contextd {
namespace {

using rapidjson::SizeType;

// Builds a Json from RapidJSON's events. Its own tree would turn numbers into doubles or into strings.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(absl::string_view text, const rapidjson::MemoryStream& stream, int most_values)
      : text_(text), stream_(stream), most_values_(most_values) {}

  bool Null() { return Add(Json::Type::kNull); }
  bool Bool(bool value) { return Add(Json::Type::kBool, value ? "true" : "false"); }
  bool RawNumber(const char* text, SizeType size, bool /*copy*/) { return Add(Json::Type::kNumber, {text, size}); }
  bool String(const char* text, SizeType size, bool /*copy*/) {
    return CheckText({text, size}) && Add(Json::Type::kString, {text, size});
  }
  bool Key(const char* text, SizeType size, bool /*copy*/) {
    key_.assign(text, size);
    read_ = stream_.Tell();
    return CheckText(key_);
  }
  bool StartObject() { return Open(Json::Type::kObject); }
  bool StartArray() { return Open(Json::Type::kArray); }
  bool EndObject(SizeType count) { return Close(count); }
  bool EndArray(SizeType count) { return Close(count); }

  Json TakeRoot() { return std::move(stack_.front()); }
  const std::string& refusal() const { return refusal_; }

 private:
  bool Refuse(std::string reason) {
    refusal_ = std::move(reason);
    return false;
  }
  bool CheckText(absl::string_view text) { return IsUtf8(text) || Refuse("a string is not valid Unicode"); }
  bool Add(Json::Type type, absl::string_view text = {}) {
    if (++values_ > most_values_) return Refuse(absl::StrCat("more than ", Grouped(most_values_), " values"));
    Json& value = stack_.emplace_back();
    value.type = type;
    value.key.swap(key_);
    if (!text.empty()) value.text.assign(text.data(), text.size());
    while (text_[read_] == ',' || text_[read_] == ':' || text_[read_] <= ' ') ++read_;
    value.begin = read_;
    value.end = read_ = stream_.Tell();
    return true;
  }
  bool Open(Json::Type type) {
    return ++depth_ > Json::kMaxDepth ? Refuse(absl::StrCat("nested deeper than ", Json::kMaxDepth)) : Add(type);
  }
  bool Close(SizeType count) {
    const auto items = stack_.end() - count;
    Json& parent = items[-1];
    parent.items.assign(std::make_move_iterator(items), std::make_move_iterator(stack_.end()));
    parent.end = read_ = stream_.Tell();
    stack_.erase(items, stack_.end());
    --depth_;
    return true;
  }

  const absl::string_view text_;
  const rapidjson::MemoryStream& stream_;
  const int most_values_;
  // The end of the last token.
  uint32_t read_ = 0;
  // Each open array or object, and then its items so far. Those move into it at its end, with one allocation.
  std::vector<Json> stack_;
  int depth_ = 0;
  std::string key_;
  std::string refusal_;
  int values_ = 0;
};

using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

void Write(const Json& value, Writer& writer, rapidjson::StringBuffer& buffer) {
  switch (value.type) {
    case Json::Type::kNull:
      writer.Null();
      break;
    case Json::Type::kBool:
    case Json::Type::kNumber:
    case Json::Type::kRaw:
      writer.RawValue("", 0, rapidjson::kNumberType);  // For the comma. It would copy the text a byte at a time.
      value.written().copy(buffer.Push(value.written().size()), value.written().size());
      break;
    case Json::Type::kString:
      writer.String(value.text.data(), static_cast<SizeType>(value.text.size()));
      break;
    case Json::Type::kArray:
      writer.StartArray();
      for (const Json& item : value.items) Write(item, writer, buffer);
      writer.EndArray();
      break;
    case Json::Type::kObject:
      writer.StartObject();
      for (const Json& item : value.items) {
        writer.Key(item.key.data(), static_cast<SizeType>(item.key.size()));
        Write(item, writer, buffer);
      }
      writer.EndObject();
      break;
  }
}

}  // namespace

const Json Json::kNull;

absl::StatusOr<Json> Json::Parse(absl::string_view text, int most_values) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  Builder builder(text, stream, most_values);
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(stream, builder);
  if (result.IsError()) {
    return Invalid("not valid JSON at byte ", result.Offset(), ": ",
                   builder.refusal().empty() ? rapidjson::GetParseError_En(result.Code()) : builder.refusal());
  }
  if (stream.Tell() != text.size()) return Invalid("not valid JSON at byte ", stream.Tell(), ": a NUL byte");
  return builder.TakeRoot();
}

std::optional<int64_t> Json::AsInteger() const {
  int64_t number = 0;
  if (type != Type::kNumber || !absl::SimpleAtoi(text, &number)) return std::nullopt;
  return number;
}

std::optional<double> Json::AsDouble() const {
  double number = 0;
  if (type != Type::kNumber || !absl::SimpleAtod(text, &number)) return std::nullopt;
  return number;
}

Json& Json::Add(absl::string_view name, Json value) {
  value.key = std::string(name);
  items.push_back(std::move(value));
  return *this;
}

void Json::Remove(absl::string_view name) {
  std::erase_if(items, [&](const Json& item) { return item.key == name; });
}

Json& Json::Ensure(absl::string_view name) {
  if (!is_object()) *this = {.type = Type::kObject, .key = key};
  Json* member = Find(name);
  return member != nullptr ? *member : Add(name, Json{}).items.back();
}

Json& Json::Set(absl::string_view name, Json value) {
  Json* member = Find(name);
  if (member == nullptr) return Add(name, std::move(value));
  value.key = member->key;
  *member = std::move(value);
  return *this;
}

absl::StatusOr<Json> ObjectInReply(absl::string_view text) {
  constexpr int kMostTried = 64;
  text = text.substr(0, text.rfind('}') + 1);
  size_t start = text.find('{');
  for (int tried = 0; start != absl::string_view::npos && tried < kMostTried; ++tried) {
    if (absl::StatusOr<Json> json = Json::Parse(text.substr(start)); json.ok()) return json;
    // Thoughts may hold any number of braces.
    const size_t thought = text.find("</think>", start);
    start = text.find('{', tried == 0 && thought != absl::string_view::npos ? thought : start + 1);
  }
  return absl::InvalidArgumentError("it holds no JSON object");
}

size_t Json::RoughSize() const {
  constexpr size_t kPunctuation = 8;
  size_t size = kPunctuation + key.size() + written().size();
  for (const Json& item : items) size += item.RoughSize();
  return size;
}

std::string Json::Dump() const {
  rapidjson::StringBuffer buffer(nullptr, RoughSize());
  Writer writer(buffer);
  Write(*this, writer, buffer);
  return {buffer.GetString(), buffer.GetSize()};
}

std::string Quoted(absl::string_view text) { return Json::String(text).Dump(); }

}  // namespace contextd
