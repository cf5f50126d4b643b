#include "memory/session/tool_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"

namespace contextd {
namespace {

constexpr size_t kHashBytes = 9;

bool IsPlain(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; }

bool OpensWell(absl::string_view name) { return !name.empty() && (absl::ascii_isalpha(name[0]) || name[0] == '_'); }

bool SuitsGemini(absl::string_view name) {
  return OpensWell(name) && name.size() <= kLongestName &&
         std::ranges::all_of(name, [](char c) { return IsPlain(c) || c == '.' || c == ':'; });
}

}  // namespace

bool IsPortable(absl::string_view text, size_t longest) {
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, IsPlain);
}

std::string SentName(const std::string& name, v1::Format format) {
  if (format == v1::FORMAT_GEMINI ? SuitsGemini(name) : IsPortable(name, kLongestName)) return name;
  std::string legal = OpensWell(name) ? name : "_" + name;
  std::ranges::replace_if(legal, [](char c) { return !IsPlain(c); }, '_');
  return absl::StrCat(legal.substr(0, kLongestName - kHashBytes), "_",
                      absl::Hex(static_cast<uint32_t>(Fingerprint(name)), absl::kZeroPad8));
}

}  // namespace contextd
