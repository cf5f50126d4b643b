#include "service/cli/printing.h"

#include <google/protobuf/util/json_util.h>
#include <unicode/uchar.h>

#include "base/unicode.h"
#include "re2/re2.h"

namespace contextd {
namespace {

size_t Columns(absl::string_view text) {
  size_t columns = 0;
  for (size_t at = 0; at < text.size();) {
    const auto character = static_cast<UChar32>(NextCharacter(text, at));
    const int width = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
    if (u_charType(character) != U_NON_SPACING_MARK) columns += width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
  }
  return columns;
}

}  // namespace

absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message) {
  std::string json;
  google::protobuf::util::JsonPrintOptions names;
  names.preserve_proto_field_names = names.always_print_primitive_fields = true;
  if (!google::protobuf::util::MessageToJsonString(message, &json, names).ok())
    return absl::InternalError("cannot write JSON");
  return json;
}

std::string Printable(absl::string_view text) {
  std::string line;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const bool control = u_charType(static_cast<UChar32>(NextCharacter(text, at))) == U_CONTROL_CHAR;
    line += control ? " " : std::string(text.substr(start, at - start));
  }
  return line;
}

std::string PrintableLines(std::string text) {
  static const LazyRE2 kControl = {R"([^\n\t\P{Cc}])"};
  RE2::GlobalReplace(&text, *kControl, " ");
  return text;
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Columns(row[i]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      text += Printable(row[i]) + (i + 1 < row.size() ? std::string(widths[i] - Columns(row[i]) + 2, ' ') : "\n");
  }
  return text;
}

}  // namespace contextd
