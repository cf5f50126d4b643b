#include <csv.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/status.h"
#include "retrieval/text/blocks.h"
#include "service/cli/documents/converters.h"

namespace contextd {
namespace {

struct Table {
  std::string text;
  std::string row;
  size_t fields = 0;
  bool blank = true;
};

// Spreadsheets save with semicolons where a comma is the decimal mark. The header shows which it is.
char DelimiterOf(absl::string_view text) {
  const absl::string_view header = text.substr(0, text.find('\n'));
  return std::ranges::max({',', ';', '\t'}, {}, [&](char each) { return std::ranges::count(header, each); });
}

void AddField(void* bytes, size_t size, void* data) {
  Table& table = *static_cast<Table*>(data);
  const std::string field = size == 0 ? "" : OneLine({static_cast<const char*>(bytes), size});
  absl::StrAppend(&table.row, "| ", absl::StrReplaceAll(field, {{"|", "\\|"}}), " ");
  table.blank &= field.empty();
  ++table.fields;
}

void EndRow(int /*terminator*/, void* data) {
  Table& table = *static_cast<Table*>(data);
  const bool is_header = table.text.empty();
  if (!table.blank) absl::StrAppend(&table.text, table.row, "|\n");
  for (size_t i = 0; is_header && !table.blank && i < table.fields; ++i)
    table.text += i + 1 < table.fields ? "|---" : "|---|\n";
  table = {.text = std::move(table.text)};
}

}  // namespace

absl::StatusOr<Converted> ConvertCsv(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
  csv_parser parser{};
  csv_init(&parser, 0);
  const absl::Cleanup tidy = [&] { csv_free(&parser); };
  csv_set_delim(&parser, DelimiterOf(text));
  // By default a tab is trimmed as white space, and so would part no empty fields.
  csv_set_space_func(&parser, [](unsigned char each) { return each == ' ' ? 1 : 0; });
  Table table;
  if (csv_parse(&parser, text.data(), text.size(), AddField, EndRow, &table) != text.size() ||
      csv_fini(&parser, AddField, EndRow, &table) != 0) {
    return Invalid(csv_strerror(csv_error(&parser)));
  }
  return Converted{.title = file.stem().string(), .text = std::move(table.text)};
}

}  // namespace contextd
