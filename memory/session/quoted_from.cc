#include "memory/session/quoted_from.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "memory/session/message.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// In bytes. Less may be shared by chance.
constexpr size_t kLongRun = 32;
constexpr size_t kBetweenRuns = 8;
constexpr size_t kShortestSentence = 10;
constexpr size_t kShortestValue = 4;
// A word with fewer may be a name such as sha256.
constexpr ptrdiff_t kLeastDigits = 4;

void AddValues(const Json& json, std::vector<std::string>& values) {
  if (json.text.size() >= kShortestValue) values.push_back(json.text.substr(0, kLongRun));
  for (const Json& item : json.items) AddValues(item, values);
}

// The words that have several digits.
std::vector<absl::string_view> FiguresIn(absl::string_view text) {
  std::vector<absl::string_view> figures;
  for (const auto* start = text.begin(); start != text.end();) {
    const auto* end = std::find_if_not(start, text.end(), absl::ascii_isalnum);
    const absl::string_view word(start, end - start);
    if (word.size() > kShortestValue && std::ranges::count_if(word, absl::ascii_isdigit) >= kLeastDigits)
      figures.push_back(word);
    start = std::find_if(end, text.end(), absl::ascii_isalnum);
  }
  return figures;
}

}  // namespace

QuotedFrom::QuotedFrom(const storage::LogEntry& entry) : whole_(TextOf(entry.message())) {
  for (const absl::string_view sentence : Sentences(whole_)) {
    const absl::string_view bare = absl::StripAsciiWhitespace(sentence);
    if (bare.size() >= kShortestSentence && bare.size() < 2 * kLongRun)
      short_sentences_[bare.substr(0, kShortestSentence)].emplace(bare);
  }
  if (const absl::string_view bare = absl::StripAsciiWhitespace(whole_);
      !bare.empty() && bare.size() < kShortestSentence)
    brief_ = absl::StrCat(": ", bare);
  if (entry.has_call()) {
    tools_.push_back(entry.call().name());
    AddValues(Json::Parse(whole_).value_or(Json::String(whole_)), values_);
  }
  for (const v1::ToolCall& call : entry.message().tool_calls()) {
    tools_.push_back(call.name());
    AddValues(Json::Parse(call.arguments_json()).value_or(Json{}), values_);
    absl::StrAppend(&whole_, "\n", call.arguments_json());
  }
  for (const absl::string_view figure : FiguresIn(whole_)) figures_.emplace(figure);
  for (size_t at = 0; at + kLongRun <= whole_.size(); at += kBetweenRuns)
    runs_.insert(Fingerprint(absl::string_view(whole_).substr(at, kLongRun)));
}

bool QuotedFrom::IsQuotedIn(absl::string_view text) const {
  const auto is_in_text = [&](absl::string_view part) { return absl::StrContains(text, part); };
  if (text.size() >= kShortestValue && text.size() < kLongRun + kBetweenRuns &&
      memmem(whole_.data(), whole_.size(), text.data(), text.size()) != nullptr)
    return true;
  if (!brief_.empty() && is_in_text(brief_)) return true;
  for (size_t at = 0; at + kShortestSentence <= text.size(); ++at) {
    const auto alike = short_sentences_.find(text.substr(at, kShortestSentence));
    for (size_t size = kShortestSentence; alike != short_sentences_.end() && size < 2 * kLongRun; ++size) {
      if (alike->second.contains(text.substr(at, size))) return true;
    }
  }
  if (std::ranges::any_of(tools_, is_in_text) && std::ranges::any_of(values_, is_in_text)) return true;
  for (size_t at = 0; at + kLongRun <= text.size(); ++at) {
    if (runs_.contains(Fingerprint(text.substr(at, kLongRun)))) return true;
  }
  return std::ranges::any_of(FiguresIn(text), [&](absl::string_view figure) { return figures_.contains(figure); });
}

}  // namespace contextd
