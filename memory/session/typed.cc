#include "memory/session/typed.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/matches.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "re2/re2.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

using Manner = storage::Manner;

// Output has more lines than this, and a person's answer to a command has fewer.
constexpr int kMostTypedLines = 8;

constexpr const char* kShellFence = R"(```\w*(?:sh|shell|command|console)\w*[ \r]*\n)";

// The name of the tag that opens `text`. Those of HTML do not count, since people paste it: a harness's are longer.
std::string OpeningTag(absl::string_view text) {
  static const LazyRE2 kOpening = {R"(^<([a-zA-Z]+[-_][\w-]+|[a-z]{9,}|output|warning|stdout|stderr)(?: [^<>\n]*)?>)"};
  std::string name;
  RE2::PartialMatch({text.data(), text.size()}, *kOpening, &name);
  return name;
}

bool NamesNotice(const std::string& tag) { return HasCue(tag, Cue::kNoticeLabel); }
bool NamesHarness(const std::string& tag) { return NamesNotice(tag) || HasCue(tag, Cue::kOutputLabel); }

absl::string_view WithoutLastTags(absl::string_view text, bool (*goes)(const std::string&)) {
  static const LazyRE2 kClosing = {R"(^</([a-zA-Z]+[-_][\w-]+)>$)"};
  for (std::string name; absl::EndsWith(text, ">");) {
    const absl::string_view tag = text.substr(std::min(text.rfind('<'), text.size()));
    if (!RE2::PartialMatch({tag.data(), tag.size()}, *kClosing, &name) || !goes(name)) break;
    const size_t start = text.rfind(absl::StrCat("\n<", name, ">"));
    if (start == absl::string_view::npos) break;
    text = absl::StripTrailingAsciiWhitespace(text.substr(0, start));
  }
  return text;
}

// Takes whole elements off both ends, for as long as `goes` accepts their names.
absl::string_view WithoutOuterTags(absl::string_view text, bool (*goes)(const std::string&)) {
  text = absl::StripAsciiWhitespace(text);
  for (std::string name; !(name = OpeningTag(text)).empty() && goes(name);) {
    const size_t end = text.find(absl::StrCat("</", name, ">"));
    if (end == absl::string_view::npos) break;
    text = absl::StripLeadingAsciiWhitespace(text.substr(end + name.size() + 3));
  }
  return WithoutLastTags(text, goes);
}

bool IsWrapped(absl::string_view text) {
  return WithoutOuterTags(text, [](const std::string&) { return true; }).empty();
}

bool FollowsCommand(const Manner& manner) {
  return !manner.calls_tools() && (manner.last() == Manner::LAST_COMMAND ||
                                   (manner.last() == Manner::LAST_COMMAND_AND_WORDS && manner.runs_commands()));
}

// A person who pastes output asks something before or after it.
bool LooksLikeOutput(absl::string_view text) {
  static const LazyRE2 kLabel = {R"(^([\w ]{1,20}):)"};
  std::string label;
  if (RE2::PartialMatch({text.data(), text.size()}, *kLabel, &label) && HasCue(label, Cue::kOutputLabel)) return true;
  return std::ranges::count(text, '\n') > kMostTypedLines &&
         !Reading(text.substr(0, text.find('\n'))).Is(Sense::kQuestion) &&
         !Reading(text.substr(text.rfind('\n') + 1)).Is(Sense::kQuestion);
}

// A person who breaks into a tool loop asks for something, or speaks of themselves. A harness reports in a few words,
// or sends a document of instructions.
bool IsUntaggedNote(absl::string_view text) {
  constexpr size_t kLongestNote = 80;
  static const LazyRE2 kTitle = {R"(^(?:#+ |\p{Lu}[\pL ]+: \S+\n\n#+ ))"};
  if (text.size() > kLongestNote) return Matches(text, kTitle) && std::ranges::count(text, '\n') > kMostTypedLines;
  const Reading reading = Reading::OfMessage(text);
  const auto may_be = [&](Sense sense) { return reading.Is(sense); };
  return absl::ascii_isupper(text.front()) && absl::EndsWith(text, "ed.") && !HasCue(text, Cue::kFirstPerson) &&
         std::ranges::none_of(std::array{Sense::kSmallTalk, Sense::kQuestion, Sense::kRequest, Sense::kRule,
                                         Sense::kChange, Sense::kSetback},
                              may_be);
}

bool IsHarnessText(absl::string_view text, const Manner& manner, bool opens_session, bool before_user) {
  static const LazyRE2 kBracketed = {R"(^\[[\pL ]+ [\pL ]+\]$)"};
  const absl::string_view typed = WithoutOuterTags(text, NamesHarness);
  if (typed.empty() || (opens_session && before_user && typed.size() < text.size())) return true;
  if (FollowsCommand(manner) && (IsWrapped(text) || LooksLikeOutput(typed))) return true;
  // Some backends wrap what the person typed. Then it is all that the model was given to answer.
  const bool alone = manner.last() != Manner::LAST_USER && manner.last() != Manner::LAST_RESULT && !before_user;
  if (IsWrapped(text)) return !alone && (typed.size() == text.size() || before_user);
  return (!alone && Matches(text, *kBracketed)) || (manner.last() == Manner::LAST_RESULT && IsUntaggedNote(text));
}

Manner::Last KindOf(const v1::Message& message) {
  static const RE2 kHolds(kShellFence);
  if (message.role() == v1::ROLE_USER) return Manner::LAST_USER;
  if (message.role() == v1::ROLE_TOOL) return Manner::LAST_RESULT;
  const std::string text = TextOf(message);
  if (message.role() != v1::ROLE_ASSISTANT || !absl::StrContains(text, "```") || !Matches(text, kHolds))
    return Manner::LAST_UNSPECIFIED;
  return absl::EndsWith(absl::StripTrailingAsciiWhitespace(text), "```") ? Manner::LAST_COMMAND
                                                                         : Manner::LAST_COMMAND_AND_WORDS;
}

}  // namespace

void InferAuthor(const v1::Message* next, Manner& manner, storage::LogEntry& entry) {
  v1::Message& message = *entry.mutable_message();
  if (message.role() == v1::ROLE_USER) {
    const std::string whole = TextOf(message);
    const absl::string_view text = absl::StripAsciiWhitespace(whole);
    const bool before_user = next != nullptr && next->role() == v1::ROLE_USER;
    // A picture with only a notice beside it is still the person's.
    const bool only_text = std::ranges::all_of(message.parts(), &v1::Part::has_text);
    if (message.author() == v1::AUTHOR_UNSPECIFIED && !text.empty() && only_text &&
        IsHarnessText(text, manner, message.sequence() == 1, before_user)) {
      message.set_author(v1::AUTHOR_HARNESS);
    }
    entry.set_answers_command(IsFromHarness(message) && FollowsCommand(manner) && !NamesNotice(OpeningTag(text)));
  }
  NoteLastEntry(entry, manner);
}

void NoteLastEntry(const storage::LogEntry& entry, Manner& manner) {
  const v1::Message& message = entry.message();
  manner.set_calls_tools(manner.calls_tools() || !message.tool_calls().empty());
  manner.set_last(KindOf(message));
  const auto reasons = [](const v1::Part& part) { return part.has_reasoning() || part.opaque().reasoning(); };
  const bool only_reasons = std::ranges::any_of(message.parts(), reasons) && IsBlank(TextOf(message));
  manner.set_reply_open(!message.interrupted() &&
                        (message.unfinished() || !message.tool_calls().empty() || only_reasons || entry.continues()));
  if (message.role() == v1::ROLE_USER) manner.set_runs_commands(entry.answers_command());
}

absl::string_view TypedPart(absl::string_view text, const v1::Message& message) {
  if (message.author() != v1::AUTHOR_UNSPECIFIED) return message.author() == v1::AUTHOR_PERSON ? text : "";
  return WithoutOuterTags(text, NamesHarness);
}

absl::string_view WithoutTrailingNotices(absl::string_view result) {
  const absl::string_view trimmed = absl::StripTrailingAsciiWhitespace(result);
  const absl::string_view own = WithoutLastTags(trimmed, NamesNotice);
  return own.size() == trimmed.size() ? result : own;
}

bool IsAboutCompaction(const v1::Message& message) {
  constexpr size_t kLeastBytes = 300;
  constexpr size_t kOpening = 800;
  static const LazyRE2 kSummary = {"(?i)summar|compact|hand-?off|prompt for continuing|总结|摘要"};
  static const LazyRE2 kItself = {
      "(?i)(?:this|previous) conversation|conversation (?:so far|above)|context checkpoint|another language model|"
      "(?:本次|这段|上述|以上)对话"};
  if (message.role() != v1::ROLE_USER || message.author() == v1::AUTHOR_PERSON) return false;
  const std::string text = TextOf(message);
  const absl::string_view opening = Prefix(WithoutOuterTags(text, NamesHarness), kOpening);
  static const LazyRE2 kSpeaker = {R"(\bI\b|(?i)\b(?:my|me)\b|我)"};
  return opening.size() >= kLeastBytes && Matches(opening, kItself) && Matches(opening, kSummary) &&
         !Matches(Prefix(opening, kLeastBytes), kSpeaker);
}

std::string WorkingDirectoryIn(const v1::Message& message) {
  static const LazyRE2 kNamed = {
      R"((?i)(?:<cwd>|work(?:ing|space) (?:in the )?director(?:y|ies)[*: (]*\s*(?:- )?)((?:/|[a-z]:[\\/])[^\n\r\t<)]{1,200}))"};
  const std::string text = TextOf(message);
  std::string folder;
  if (message.role() == v1::ROLE_SYSTEM || (message.role() == v1::ROLE_USER && !OpeningTag(text).empty()))
    RE2::PartialMatch(text, *kNamed, &folder);
  return OneLine(folder);
}

bool IsTaggedOutput(absl::string_view text) { return HasCue(OpeningTag(text), Cue::kOutputLabel); }
bool IsTaggedReport(absl::string_view text) { return absl::StrContains(OpeningTag(text), "notification"); }

std::string CommandIn(const v1::Message& reply) {
  static const RE2 kBlock(absl::StrCat("(?s)", kShellFence, "(.*?)\\r?\\n```"));
  const std::string text = TextOf(reply);
  re2::StringPiece rest(text);
  std::string command;
  const bool found = RE2::FindAndConsume(&rest, kBlock, &command);
  return found && !RE2::PartialMatch(rest, kBlock) ? command : "";
}

}  // namespace contextd
