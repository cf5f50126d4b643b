#include <csv.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "re2/re2.h"
#include "retrieval/text/blocks.h"
#include "service/cli/documents/converters.h"

namespace contextd {
namespace {

using Row = std::vector<std::string>;

// The delimiter and the header are looked for in this much.
constexpr size_t kOpeningBytes = 4096;
constexpr size_t kOpeningRows = 8;

absl::StatusOr<std::vector<Row>> ReadRows(absl::string_view text, char delimiter) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const absl::Cleanup tidy = [&] { csv_free(&parser); };
  csv_set_delim(&parser, delimiter);
  // By default a tab is trimmed as white space, and so would part no empty fields.
  csv_set_space_func(&parser, [](unsigned char each) { return each == ' ' ? 1 : 0; });
  const auto add_field = [](void* bytes, size_t size, void* rows) {
    static_cast<std::vector<Row>*>(rows)->back().push_back(size == 0 ? "" : OneLine({static_cast<char*>(bytes), size}));
  };
  const auto end_row = [](int /*terminator*/, void* rows) { static_cast<std::vector<Row>*>(rows)->emplace_back(); };
  std::vector<Row> rows(1);
  if (csv_parse(&parser, text.data(), text.size(), add_field, end_row, &rows) != text.size() ||
      csv_fini(&parser, add_field, end_row, &rows) != 0) {
    return Invalid(csv_strerror(csv_error(&parser)));
  }
  std::erase_if(rows, [](const Row& row) { return std::ranges::all_of(row, &std::string::empty); });
  return rows;
}

// The first row with two filled cells. Those before it are a title.
size_t HeaderOf(const std::vector<Row>& rows) {
  for (size_t at = 0; at < std::min(rows.size(), kOpeningRows); ++at) {
    if (std::ssize(rows[at]) - std::ranges::count(rows[at], "") > 1) return at;
  }
  return 0;
}

// Spreadsheets save with semicolons where a comma is the decimal mark. The right one gives rows as wide as their
// header.
char DelimiterOf(absl::string_view text) {
  return std::ranges::max({',', ';', '\t'}, {}, [&](char each) {
    const std::vector<Row> rows = ReadRows(text.substr(0, kOpeningBytes), each).value_or(std::vector<Row>());
    const size_t width = rows.empty() ? 0 : rows[HeaderOf(rows)].size();
    return std::pair(width > 1 ? std::ranges::count(rows, width, &Row::size) : 0, width);
  });
}

}  // namespace

absl::StatusOr<Converted> ConvertCsv(const DocumentFile& file) {
  // Excel may open the file with a line that names the delimiter.
  static const LazyRE2 kNamed = {R"re((?i)"?sep=([\t -~])"?[^\n]*\n)re"};
  ASSIGN_OR_RETURN(const std::string text, file.Text());
  re2::StringPiece body(text);
  char delimiter = 0;
  if (!RE2::Consume(&body, *kNamed, &delimiter)) delimiter = DelimiterOf(text);
  ASSIGN_OR_RETURN(const std::vector<Row> rows, ReadRows({body.data(), body.size()}, delimiter));
  const size_t header = HeaderOf(rows);
  std::string table;
  for (size_t at = 0; at < rows.size(); ++at) {
    if (at < header) {
      absl::StrAppend(&table, absl::StrJoin(rows[at], ""), "\n\n");
      continue;
    }
    for (const std::string& cell : rows[at])
      absl::StrAppend(&table, "| ", absl::StrReplaceAll(cell, {{"|", "\\|"}}), " ");
    table += "|\n";
    for (size_t i = 0; at == header && i < rows[at].size(); ++i) table += i + 1 < rows[at].size() ? "|---" : "|---|\n";
  }
  return Converted{.title = file.path.stem().string(), .text = std::move(table)};
}

}  // namespace contextd
