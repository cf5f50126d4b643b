#include "service/assembly/shape/rows.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/unicode.h"
#include "service/assembly/shape/text.h"

namespace contextd {
namespace {

// A field with more values than this is no state or kind, and a value in more than one row of this many is not rare.
constexpr size_t kMostValues = 12;
constexpr size_t kRare = 20;
constexpr size_t kValueBytes = 200;

using Holders = absl::flat_hash_map<absl::string_view, std::vector<size_t>>;

struct Survey {
  void Add(const Json& value, const std::string& path, size_t row) {
    for (const Json& item : value.items) Add(item, absl::StrCat(path, ".", item.key), row);
    if (!value.items.empty()) return;
    absl::StrAppend(&texts[row], Prefix(value.text, kValueBytes), " ");
    Holders& values = fields[path];
    if (values.size() <= kMostValues) values[value.text].push_back(row);
  }

  // Each row's values, without the keys that all of them have.
  std::vector<std::string> texts;
  absl::flat_hash_map<std::string, Holders> fields;
};

// Rarest first.
std::vector<size_t> RareRows(const Survey& survey) {
  std::vector<std::pair<size_t, size_t>> rare;
  for (const auto& [path, values] : survey.fields) {
    for (const auto& [value, rows] : values) {
      if (values.size() > kMostValues || rows.size() * kRare > survey.texts.size()) continue;
      for (const size_t row : rows) rare.emplace_back(rows.size(), row);
    }
  }
  std::ranges::sort(rare);
  std::vector<size_t> rows(rare.size());
  std::ranges::transform(rare, rows.begin(), &std::pair<size_t, size_t>::second);
  return rows;
}

}  // namespace

std::vector<size_t> RowsByWorth(const Json& array, absl::string_view request) {
  const size_t total = array.items.size();
  Survey survey{.texts = std::vector<std::string>(total)};
  for (size_t row = 0; row < total; ++row) survey.Add(array.items[row], "", row);
  const std::vector<size_t> asked =
      AskedAbout(std::vector<absl::string_view>(survey.texts.begin(), survey.texts.end()), request);
  const std::vector<size_t> rare = RareRows(survey);
  std::vector<size_t> order;
  std::vector<bool> taken(total);
  const auto take = [&](size_t row) {
    if (!taken[row]) order.push_back(row);
    taken[row] = true;
  };
  for (size_t i = 0; i < std::max(asked.size(), rare.size()); ++i) {
    if (i < asked.size()) take(asked[i]);
    if (i < rare.size()) take(rare[i]);
    take(0);
  }
  for (size_t row = 0; row < total; ++row) take(row);
  return order;
}

}  // namespace contextd
