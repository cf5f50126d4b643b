#include "memory/summary/quote/speech.h"

#include "absl/strings/match.h"
#include "base/matches.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/summary/quote/origin.h"
#include "re2/re2.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/marker.h"
#include "retrieval/text/sentences.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

// A message of more sentences than this is cut into as many longer lines.
constexpr size_t kMostLines = 2000;
// Of the message before a reply, this much is read for a question.
constexpr size_t kAskedBytes = 4 << 10;
// A longer sentence is cut into several lines, or if it is an assistant's block of code, left out.
constexpr int kLongestLine = 100;
constexpr int kNoticeTokens = 24;
// A message up to this size is quoted whole or not at all.
constexpr int kShortMessage = 32;
// From this size on, a message that is quoted in part says where the rest is.
constexpr int kLongMessage = 300;
// So many lines at each end of a paste are worth more than its middle.
constexpr size_t kPasteEnds = 2;
constexpr size_t kLeastTerms = 3;
constexpr int kBriefReply = 50;
constexpr int kReportLines = 4;

using Readings = std::vector<Reading>;

bool StartsLine(const Line& line) {
  return line.position() == 0 || absl::StrContains(line.text().substr(0, line.text().size() - Said(line).size()), '\n');
}

bool IsListItem(const Line& line) {
  static const LazyRE2 kItem = {R"(^(?:[-*•] |\d{1,2}(?:[.)] |、)|\|))"};
  return StartsLine(line) && Matches(Said(line), kItem);
}

// Sentences, but for a fenced block, which is one piece if it is short.
std::vector<absl::string_view> Pieces(absl::string_view text, const TokenCounter& counter) {
  std::vector<absl::string_view> pieces;
  const std::vector<absl::string_view> sentences = Sentences(text);
  if (sentences.size() > kMostLines || text.size() > kMostLines * kLongestLine) {
    const auto tokens = static_cast<int>(std::max<size_t>(kLongestLine, 2 * text.size() / kMostLines));
    return Chunks(text, tokens, counter);
  }
  for (auto at = sentences.begin(); at != sentences.end(); ++at) {
    if (absl::StartsWith(*at, "```")) {
      const auto end = std::find_if(at + 1, sentences.end(), [](auto each) { return absl::StartsWith(each, "```"); });
      if (end != sentences.end() && counter.Fits(Spanning(*at, *end), kLongestLine)) {
        pieces.push_back(Spanning(*at, *end));
        at = end;
        continue;
      }
    }
    if (counter.Fits(*at, kLongestLine)) {
      pieces.push_back(*at);
    } else {
      std::ranges::copy(Chunks(*at, kLongestLine, counter), std::back_inserter(pieces));
    }
  }
  return pieces;
}

// Adds the lines of `part`, which lies in `whole`. A position is skipped where text before it is left out.
void AddLines(absl::string_view part, absl::string_view whole, const Line& like, const TokenCounter& counter,
              LineList& lines) {
  int position = lines.empty() ? 0 : lines.back().position() + 1;
  position += part.data() > whole.data() ? 1 : 0;
  const char* from = nullptr;
  for (const absl::string_view piece : Pieces(part, counter)) {
    Line& line = lines.emplace_back(like);
    line.set_position(position++);
    line.set_text(std::string(from != nullptr ? from : piece.data(), piece.data() + piece.size()));
    from = piece.data() + piece.size();
    line.set_last(from >= whole.data() + whole.size());
  }
}

bool OpensQuotation(absl::string_view said) {
  static const LazyRE2 kUnclosed = {R"((?:^|[:：] ?)(?:"[^"]*|“[^”]*|「[^」]*)$)"};
  return Matches(said, kUnclosed);
}

// Marks what is not the speaker's own prose: code, a quotation, or what follows "here is the mail:".
void MarkPasted(LineList& lines) {
  static const LazyRE2 kClosingQuote = {R"(["”」])"};
  bool fenced = false;
  bool quoted = false;
  bool to_the_end = false;
  bool cited = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    const absl::string_view said = Said(lines[i]);
    const bool fence = absl::StartsWith(said, "```");
    const bool opens = !quoted && !fenced && OpensQuotation(said);
    if (StartsLine(lines[i])) cited = absl::StartsWith(said, ">");
    if (IsPerson(lines[i]) && StartsLine(lines[i]) && !fence && !fenced && !opens && !quoted && !cited) {
      const bool announced = i > 0 && Introduces(lines[i - 1]) && Reading(Said(lines[i - 1])).Is(Sense::kIntro);
      to_the_end |= announced || HasCue(said, Cue::kLetterhead);
    }
    lines[i].set_pasted(fence || fenced || opens || quoted || cited || to_the_end);
    if (fence && !absl::StrContains(said, '\n')) fenced = !fenced;
    quoted = opens || (quoted && !Matches(said, kClosingQuote));
  }
}

// Ties each line to the earlier one that it cannot be read without: a list's lead-in, or the words that announce a
// paste.
void TieToLeads(LineList& lines) {
  const Line* lead = nullptr;
  const Line* item = nullptr;
  const Line* own = nullptr;
  for (Line& line : lines) {
    if (StartsLine(line)) item = nullptr;
    if (line.pasted()) {
      if (own != nullptr) AddNeed(*own, line);
      continue;
    }
    if (IsListItem(line)) {
      if (lead != nullptr) AddNeed(*lead, line);
      // A table's rows need its head.
      if (absl::StartsWith(Said(line), "|") && (lead == nullptr || !absl::StartsWith(Said(*lead), "|"))) lead = &line;
      line.set_item(true);
      item = &line;
    } else if (item != nullptr) {
      AddNeed(*item, line);
    } else {
      lead = Introduces(line) ? &line : nullptr;
    }
    own = &line;
  }
}

// Within a message too, a line does not outlive one that takes it back, and a short one keeps what it leans on.
void TieNeighbours(int tokens, const Readings& readings, LineList& lines) {
  constexpr size_t kShortBytes = 60;
  const auto stands_apart = [&](size_t i) { return lines[i].pasted() || readings[i].Is(Sense::kSmallTalk); };
  for (size_t i = 1; i < lines.size(); ++i) {
    if (IsPerson(lines[i]) && Introduces(lines[i - 1])) AddNeed(lines[i], lines[i - 1]);
    if (stands_apart(i) || stands_apart(i - 1)) continue;
    const bool whole = IsPerson(lines[i]) && tokens <= kShortMessage;
    if (whole || readings[i].TakesBack()) AddNeed(lines[i], lines[i - 1]);
    if (whole || (Said(lines[i]).size() < kShortBytes && readings[i].Is(Sense::kLeans)))
      AddNeed(lines[i - 1], lines[i]);
  }
}

void FormPerson(int tokens, const Readings& readings, LineList& lines) {
  const auto is_question = [](const Reading& reading) { return reading.Is(Sense::kQuestion); };
  const bool asks = tokens <= kShortMessage && std::ranges::any_of(readings, is_question);
  lines.front().set_takes_up(!asks && (tokens <= kShortMessage || readings.front().MayBe(Sense::kAnswer) ||
                                       readings.front().Is(Sense::kLeans)));
  for (size_t i = 0; i < lines.size(); ++i) {
    Line& line = lines[i];
    if (line.pasted() || (lines.size() > 2 * kPasteEnds && HasCue(Said(line), Cue::kCode))) {
      const bool at_an_end = i <= kPasteEnds || i + kPasteEnds >= lines.size();
      line.set_form(at_an_end ? storage::FORM_PASTE_END : storage::FORM_PASTE_MIDDLE);
    } else {
      line.set_standing(IsRule(Said(line), readings[i]));
      line.set_form(asks && !is_question(readings[i]) ? storage::FORM_ASIDE : storage::FORM_SENTENCE);
    }
  }
}

// A reply leads with its answer, and one that follows a result goes on to say what in that matters.
void FormAssistant(const v1::Message& message, const v1::Message* before, int tokens, const Readings& readings,
                   LineList& lines) {
  const bool ends_turn = message.tool_calls().empty();
  const bool reports = ends_turn && before != nullptr && before->role() == v1::ROLE_TOOL;
  const bool brief = ends_turn && tokens <= kBriefReply;
  const bool asked = brief && !reports && before != nullptr &&
                     Reading::OfMessage(Prefix(TextOf(*before), kAskedBytes)).Is(Sense::kQuestion);
  int prose = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    Line& line = lines[i];
    const absl::string_view said = Said(line);
    const bool code = line.pasted() && !absl::StartsWith(said, "\"");
    const bool noise = code || readings[i].Is(Sense::kSmallTalk) || Introduces(line);
    line.set_form(noise ? storage::FORM_NOISE : storage::FORM_REMARK);
    if (noise || !ends_turn) continue;
    // "Good question." leads many a reply, and answers nothing.
    const bool says_little = lines.size() > 1 && Terms(said).size() < kLeastTerms && !HasCue(said, Cue::kFigure);
    if (line.item() || says_little || readings[i].Is(Sense::kQuestion)) continue;
    line.set_closing(prose == 0);
    if (reports && prose < kReportLines) {
      line.set_form(storage::FORM_REPORT);
      line.set_place(prose);
    } else if (asked) {
      line.set_form(storage::FORM_BRIEF_ANSWER);
    } else if (brief || line.closing()) {
      line.set_form(brief ? storage::FORM_BRIEF_REPLY : storage::FORM_CLOSING);
    }
    ++prose;
  }
}

// A notice of a few words says all in its first line.
bool Instructs(absl::string_view notice) {
  constexpr size_t kLeastBytes = 60;
  return notice.size() >= kLeastBytes && !IsTaggedOutput(notice) && (IsProse(notice) || IsOutlined(notice));
}

storage::LineKind KindOfNotice(absl::string_view notice) {
  return IsTaggedReport(notice) ? storage::LINE_KIND_REPORT : storage::LINE_KIND_GIVEN;
}

storage::Form FormOfProse(storage::LineKind kind) {
  if (kind == storage::LINE_KIND_INSTRUCTION) return storage::FORM_INSTRUCTION;
  if (kind == storage::LINE_KIND_NOTICE) return storage::FORM_REMARK;
  return kind == storage::LINE_KIND_GIVEN ? storage::FORM_PASTE_END : storage::FORM_CLOSING;
}

std::string SpeakerOf(const v1::Message& message) {
  if (message.author() == v1::AUTHOR_HARNESS) return "harness";
  const char* role = message.role() == v1::ROLE_USER ? "user" : "assistant";
  if (message.role() == v1::ROLE_SYSTEM) role = "system";
  std::string name = message.name();
  std::ranges::replace(name, ':', ' ');
  return name.empty() ? role : absl::StrCat(role, " ", name);
}

}  // namespace

LineList QuoteSpeech(const v1::Message& message, const v1::Message* before, const TokenCounter& counter,
                     CredentialFilter& credentials) {
  const std::string text = QuotableText(message, credentials);
  const auto is_attached = [](const v1::Part& part) { return part.has_image() || part.has_opaque(); };
  const bool attached = message.role() == v1::ROLE_USER && std::ranges::any_of(message.parts(), is_attached);
  const absl::string_view whole = absl::StripAsciiWhitespace(text);
  absl::string_view part = whole;
  Line like;
  like.set_sequence(message.sequence());
  like.set_speaker(SpeakerOf(message));
  like.set_kind(message.role() == v1::ROLE_SYSTEM ? storage::LINE_KIND_INSTRUCTION : storage::LINE_KIND_ASSISTANT);
  if (message.role() == v1::ROLE_USER) {
    part = TypedPart(whole, message);
    like.set_kind(part.empty() && (!whole.empty() || message.author() == v1::AUTHOR_HARNESS)
                      ? storage::LINE_KIND_NOTICE
                      : storage::LINE_KIND_PERSON);
    if (part.empty() && Instructs(whole)) {
      like.set_kind(KindOfNotice(whole));
      part = whole;
    } else if (part.empty()) {
      part = counter.Head(whole.substr(0, whole.find('\n')), kNoticeTokens);
    }
  }
  const int tokens = counter.Count(Prefix(whole, kAskedBytes));
  like.set_long_original(tokens >= kLongMessage && message.role() != v1::ROLE_ASSISTANT);

  LineList lines;
  AddLines(part, whole, like, counter, lines);
  if (attached) {
    const int position = lines.empty() ? 0 : lines.back().position() + (lines.back().last() ? 1 : 2);
    if (!lines.empty()) lines.back().set_last(false);
    Line& marker = lines.emplace_back(like);
    marker.set_position(position);
    marker.set_text(" " + Marker("attachment", 0));
    marker.set_last(true);
  }
  if (lines.empty()) return lines;
  if (message.interrupted()) lines.back().set_last(false);

  MarkPasted(lines);
  TieToLeads(lines);
  Readings readings;
  for (const Line& line : lines) readings.emplace_back(Said(line));
  TieNeighbours(tokens, readings, lines);
  if (IsPerson(like)) {
    FormPerson(tokens, readings, lines);
  } else if (IsAssistant(like)) {
    FormAssistant(message, before, tokens, readings, lines);
  } else {
    for (Line& line : lines) line.set_form(FormOfProse(like.kind()));
  }
  // What a harness opens a session with is an excerpt.
  if (IsPerson(like) && before != nullptr) {
    AddNotice(whole.substr(0, part.data() - whole.data()), counter, lines);
    AddNotice(whole.substr(part.data() + part.size() - whole.data()), counter, lines);
  }
  return lines;
}

void AddProse(absl::string_view text, storage::LineKind kind, const std::string& speaker, const TokenCounter& counter,
              LineList& lines) {
  Line like;
  like.set_sequence(lines.front().sequence());
  like.set_kind(kind);
  like.set_form(FormOfProse(kind));
  like.set_speaker(speaker);
  const size_t first = lines.size();
  AddLines(text, text, like, counter, lines);
  for (size_t i = first; i < lines.size(); ++i) {
    lines[i].set_item(IsListItem(lines[i]));
    lines[i].set_opens(i == first);
    if (speaker.empty()) AddNeed(lines.front(), lines[i]);
  }
}

void AddNotice(absl::string_view text, const TokenCounter& counter, LineList& lines) {
  text = absl::StripAsciiWhitespace(text);
  if (Instructs(text)) AddProse(text, KindOfNotice(text), "harness", counter, lines);
}

bool StartsParagraph(const Line& line) {
  return Opens(line) || std::ranges::count(line.text().substr(0, line.text().size() - Said(line).size()), '\n') > 1;
}

bool Introduces(const Line& line) {
  static const LazyRE2 kLeadIn = {R"([:：]\**$|^#+ |^\*\*[^*]+\*\*$)"};
  return Matches(Said(line), kLeadIn);
}

}  // namespace contextd
