#include "memory/summary/excerpts.h"

#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/quote/call.h"
#include "memory/summary/quote/outcome.h"
#include "re2/re2.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

using storage::Excerpt;

constexpr size_t kLongestText = 128 << 10;
// For a message's framing, the block's tags and its first line.
constexpr int kFrameTokens = 32;
// For what joins two entries.
constexpr int kJoinTokens = 2;
// A guess may be this much too high.
constexpr double kWorstGuess = 1.25;
// An agent most often edits what it has just written, and then the files that it has changed before.
constexpr double kWritten = 8;
constexpr double kChanged = 2;
// What it has read since its last change, it has most likely read for the next.
constexpr double kNotYetUsed = 4;
// A text's worth halves once it is this many messages old, and falls faster after that.
constexpr double kHalfLife = 80;

bool IsOpening(const Excerpt& excerpt) { return excerpt.call_sequence() == 0; }

std::string Heading(const Excerpt& excerpt) {
  return absl::StrCat(excerpt.heading(), IsOpening(excerpt) ? " sent" : (excerpt.written() ? " wrote" : " returned"));
}

// What follows the heading, which like calls in a row share.
std::string Entry(const Excerpt& excerpt) {
  return absl::StrCat(":", excerpt.changed_in() > 0 ? absl::StrCat(" ", kChangedNote) : "", "\n",
                      Fenced(absl::StrCat("\n", excerpt.text(), absl::EndsWith(excerpt.text(), "\n") ? "" : "\n")));
}

// Line numbers take a quarter of a listing, and an edit must quote it without them. Only lines that count up by one
// lose theirs, and a label gives the first.
std::string WithoutLineNumbers(const std::string& text) {
  static const LazyRE2 kNumber = {R"( *(\d{1,7})(?:→|\t))"};
  std::string plain;
  int next = 0;
  int numbered = 0;
  const std::vector<absl::string_view> lines = Lines(text);
  for (const absl::string_view line : lines) {
    re2::StringPiece rest(line.data(), line.size());
    if (int number = 0; RE2::Consume(&rest, *kNumber, &number)) {
      if (number != next) absl::StrAppend(&plain, "[from line ", number, "]\n");
      numbered += number == next ? 1 : 0;
      next = number + 1;
    }
    absl::StrAppend(&plain, absl::string_view(rest.data(), rest.size()), "\n");
  }
  return 2 * numbered > std::ssize(lines) ? plain : text;
}

// What a harness wrote before the model first spoke, in messages of its own or around the person's words.
void AddOpening(Entries window, Excerpts::Sent sent, CredentialFilter& credentials, std::vector<Excerpt>& excerpts) {
  int64_t next = window.front()->message().sequence();
  for (const storage::LogEntry* entry : window) {
    const v1::Message& message = entry->message();
    if (message.role() == v1::ROLE_ASSISTANT || message.sequence() != next++) return;
    if (message.role() != v1::ROLE_USER || message.sequence() <= sent.through || message.sequence() == sent.live)
      continue;
    const std::string whole = QuotableText(message, credentials);
    const absl::string_view typed = TypedPart(whole, message);
    const absl::string_view text = absl::StripAsciiWhitespace(
        absl::string_view(whole).substr(0, typed.empty() ? whole.size() : typed.data() - whole.data()));
    if (text.empty() || text.size() > kLongestText) continue;
    Excerpt& excerpt = excerpts.emplace_back();
    excerpt.set_sequence(message.sequence());
    excerpt.set_heading("the harness");
    excerpt.set_text(std::string(text));
  }
}

std::string FileText(const Line& line, const storage::LogEntry& result, Entries window, const DeclaredTools& declared) {
  if (line.changed_files().empty()) {
    std::string text(WithoutTrailingNotices(TextOf(result.message())));
    std::optional<ProgramOutput> output = UnwrapOutput(text);
    return output ? std::move(output->text) : text;
  }
  const v1::ToolCall call = CallOf(result, FindMessage(window, line.call_sequence())).value_or(v1::ToolCall());
  const Json arguments = Json::Parse(call.arguments_json()).value_or(Json{});
  return WrittenText(FindToolUse(call.name(), arguments, declared), arguments);
}

// Its first column may count its rows.
bool IsTable(absl::string_view path) {
  return absl::EndsWithIgnoreCase(path, ".tsv") || absl::EndsWithIgnoreCase(path, ".tab");
}

absl::string_view BaseName(absl::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

void NoteChanges(const LineList& lines, std::vector<Excerpt>& excerpts) {
  absl::flat_hash_map<absl::string_view, absl::flat_hash_map<absl::string_view, int64_t>> last_changes;
  for (const Line& line : lines) {
    for (const std::string& file : line.changed_files()) last_changes[BaseName(file)][file] = line.sequence();
  }
  for (Excerpt& excerpt : excerpts) {
    for (const std::string& file : excerpt.files()) {
      for (const auto& [path, sequence] : last_changes[BaseName(file)]) {
        if (sequence > std::max(excerpt.sequence(), excerpt.changed_in()) && IsSameFile(path, file))
          excerpt.set_changed_in(sequence);
      }
    }
  }
}

// The same read, made again, replaces the earlier one.
void DropRepeatedReads(std::vector<Excerpt>& excerpts) {
  absl::flat_hash_map<std::string, int64_t> newest;
  for (const Excerpt& excerpt : excerpts) newest[excerpt.heading()] = excerpt.sequence();
  std::erase_if(excerpts, [&](const Excerpt& each) {
    return !IsOpening(each) && !each.written() && each.sequence() < newest[each.heading()];
  });
}

}  // namespace

Excerpts::Excerpts(const storage::Digest& digest, Entries window, Sent sent, const LineList& lines,
                   const DeclaredTools& declared, const TokenCounter& counter)
    : counter_(counter), all_(digest.excerpts().begin(), digest.excerpts().end()) {
  CredentialFilter credentials;
  // The task may still be in the window when all around it has been folded.
  const int64_t first = window.empty() ? 0 : window.front()->message().sequence();
  if (first == 1 || (first > 0 && first == digest.record().task())) AddOpening(window, sent, credentials, all_);
  absl::flat_hash_map<int64_t, int> guesses;
  for (const storage::LogEntry* entry : window) {
    const size_t at = LowerBound(lines, entry->message().sequence() * kPositions);
    if (at == lines.size() || lines[at].sequence() != entry->message().sequence()) continue;
    const Line& line = lines[at];
    const auto& files = line.changed_files().empty() ? line.read_files() : line.changed_files();
    if (files.empty() || line.failed() || entry->message().redacted()) continue;
    if (!Declaration(line.speaker(), declared).fields().empty()) continue;
    const std::string text = FileText(line, *entry, window, declared);
    // The record quotes a result of one short line itself.
    if (IsBlank(text) || text.size() > kLongestText || absl::StripAsciiWhitespace(text) == line.outcome()) continue;
    Excerpt& excerpt = all_.emplace_back();
    excerpt.set_sequence(line.sequence());
    excerpt.set_call_sequence(line.call_sequence());
    excerpt.set_heading(absl::StrCat(line.speaker(), "(", line.text(), ")"));
    excerpt.set_text(
        credentials.FilterFile(line.changed_files().empty() && !IsTable(files[0]) ? WithoutLineNumbers(text) : text));
    *excerpt.mutable_files() = files;
    excerpt.set_written(!line.changed_files().empty());
    if (excerpt.written()) continue;
    const size_t bytes = excerpt.heading().size() + excerpt.text().size();
    guesses[excerpt.sequence()] =
        counter.Scaled(static_cast<int>(entry->tokens() * bytes / entry->message().ByteSizeLong()));
  }
  std::ranges::stable_sort(all_, {}, &Excerpt::sequence);
  for (const Line& line : lines) last_change_ = line.changed_files().empty() ? last_change_ : line.sequence();
  NoteChanges(lines, all_);
  DropRepeatedReads(all_);
  sizes_.resize(all_.size());
  for (size_t at = 0; at < all_.size(); ++at) {
    const int guess = guesses[all_[at].sequence()];
    sizes_[at].guessed = guess > 0 ? guess : TokensOf(at);
  }
}

int Excerpts::TokensOf(size_t at) const {
  int& tokens = sizes_[at].counted;
  if (tokens > 0) return tokens;
  const int tags = counter_.Count(Block(Label::kExcerpts, ""));
  return tokens = counter_.Count(Block(Label::kExcerpts, Heading(all_[at]) + Entry(all_[at]))) - tags + kJoinTokens;
}

Excerpts::Choice Excerpts::Choose(int64_t through, int room, int opening_room) const {
  std::vector<size_t> order(std::ranges::upper_bound(all_, through, {}, &Excerpt::sequence) - all_.begin());
  std::iota(order.begin(), order.end(), 0);
  // A longer text is likelier to hold the next edit's lines, but not in proportion to its size.
  const auto worth_per_token = [&](size_t i) {
    const Excerpt& excerpt = all_[i];
    if (IsOpening(excerpt)) return std::numeric_limits<double>::max();
    const double age = static_cast<double>(through - excerpt.sequence()) / kHalfLife;
    double likelihood = excerpt.written() ? kWritten : (excerpt.changed_in() > 0 ? kChanged : 1);
    if (excerpt.sequence() > last_change_) likelihood = kNotYetUsed;
    return likelihood / (1 + (age * age)) / std::sqrt(sizes_[i].guessed);
  };
  std::ranges::stable_sort(order, std::greater(), worth_per_token);
  Choice choice{.tokens = kFrameTokens};
  for (const size_t i : order) {
    const int left = (IsOpening(all_[i]) ? std::min(room, opening_room) : room) - choice.tokens;
    if (sizes_[i].guessed > kWorstGuess * left || TokensOf(i) > left) continue;
    choice.tokens += TokensOf(i);
    choice.excerpts.push_back(&all_[i]);
  }
  std::ranges::sort(choice.excerpts);
  return choice.excerpts.empty() ? Choice{} : choice;
}

int Excerpts::opening_tokens() const {
  int tokens = 0;
  for (size_t i = 0; i < all_.size() && IsOpening(all_[i]); ++i) tokens += TokensOf(i);
  return tokens;
}

std::string ExcerptsBlock(const storage::Digest& digest) {
  if (digest.excerpts().empty()) return "";
  std::vector<std::string> entries = {"Texts from earlier, oldest first, as they were then:"};
  std::string last;
  for (const Excerpt& excerpt : digest.excerpts()) {
    const std::string heading = Heading(excerpt);
    entries.push_back((heading == std::exchange(last, heading) ? "and" : heading) + Entry(excerpt));
  }
  return Block(Label::kExcerpts, absl::StrJoin(entries, "\n"));
}

}  // namespace contextd
