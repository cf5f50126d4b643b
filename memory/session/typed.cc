#include "memory/session/typed.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "memory/session/message.h"
#include "re2/re2.h"

namespace contextd {
namespace {

// Output has more lines than this, and a person's answer to a command has fewer.
constexpr int kMostTypedLines = 8;

// Takes whole elements off both ends. Those of HTML stay, since people paste it: a harness's tags have longer names.
absl::string_view WithoutOuterTags(absl::string_view text) {
  static const LazyRE2 kOpening = {R"(^<([a-zA-Z]+[-_][\w-]+|[a-z]{9,}|output|warning)(?: [^<>\n]*)?>)"};
  static const LazyRE2 kClosing = {R"(^</([a-zA-Z]+[-_][\w-]+)>$)"};
  text = absl::StripAsciiWhitespace(text);
  for (std::string name; RE2::PartialMatch({text.data(), text.size()}, *kOpening, &name);) {
    const size_t end = text.find(absl::StrCat("</", name, ">"));
    if (end == absl::string_view::npos) break;
    text = absl::StripLeadingAsciiWhitespace(text.substr(end + name.size() + 3));
  }
  for (std::string name; absl::EndsWith(text, ">");) {
    const absl::string_view tag = text.substr(std::min(text.rfind('<'), text.size()));
    if (!RE2::PartialMatch({tag.data(), tag.size()}, *kClosing, &name)) break;
    const size_t start = text.rfind(absl::StrCat("\n<", name, ">"));
    if (start == absl::string_view::npos) break;
    text = absl::StripTrailingAsciiWhitespace(text.substr(0, start));
  }
  return text;
}

bool Is(const v1::Message* message, v1::Role role) { return message != nullptr && message->role() == role; }

// A reply that ends in a shell block is how an agent without tools runs a command.
bool EndsInCommand(const v1::Message* message) {
  static const LazyRE2 kCommand = {R"((?s)```\w*(?:sh|shell|command|console)\w*\n.*```\s*$)"};
  return Is(message, v1::ROLE_ASSISTANT) && RE2::PartialMatch(TextOf(*message), *kCommand);
}

}  // namespace

absl::string_view TypedPart(absl::string_view text, const v1::Message& message, Neighbours neighbours) {
  if (message.author() != v1::AUTHOR_UNSPECIFIED) return message.author() == v1::AUTHOR_PERSON ? text : "";
  const bool answers_command = EndsInCommand(neighbours.before);
  if (const absl::string_view typed = WithoutOuterTags(text); !typed.empty())
    return answers_command && std::ranges::count(typed, '\n') > kMostTypedLines ? "" : typed;
  // Some backends wrap what the person typed. Then it is all that the model was given to answer.
  const bool alone = !Is(neighbours.before, v1::ROLE_USER) && !Is(neighbours.before, v1::ROLE_TOOL) &&
                     !Is(neighbours.after, v1::ROLE_USER);
  return alone && !answers_command ? text : "";
}

}  // namespace contextd
