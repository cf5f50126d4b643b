#include "service/assembly/questions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/fields.h"
#include "retrieval/gate.h"
#include "retrieval/meaning/reading.h"
#include "service/assembly/render/units.h"

namespace contextd {
namespace {

// A long request is searched by its two ends, where the question is.
constexpr size_t kQueryEndBytes = 500;
constexpr size_t kContextEndBytes = 100;
constexpr size_t kProposalBytes = 1000;
constexpr size_t kMostSubjects = 8;

std::string Ends(std::string text, size_t bytes) {
  if (text.size() <= 2 * bytes) return text;
  return absl::StrCat(Prefix(text, bytes), "\n", text.substr(CharacterStart(text, text.size() - bytes)));
}

}  // namespace

std::string LiveText(const v1::AssembleContextRequest& request, const Session& session) {
  const WindowMessage* live = LiveMessage(session.history.window);
  if (live == nullptr) return Ends(request.task(), kQueryEndBytes);
  return Ends(std::string(TypedPart(TextOf(live->message()), live->message())), kQueryEndBytes);
}

Question QuestionOf(const v1::AssembleContextRequest& request, const Session& session) {
  const WindowMessage* live = LiveMessage(session.history.window);
  Question question{LiveText(request, session)};
  if (live == nullptr || !IsFollowUp(question.text)) return question;

  std::vector<std::string> context;
  bool replied = false;
  for (const WindowMessage* item = live; item != session.history.window.data();) {
    const v1::Message& message = (--item)->message();
    const bool asked = IsFromPerson(message);
    if (!asked && (message.role() != v1::ROLE_ASSISTANT || std::exchange(replied, true))) continue;
    context.push_back(Ends(TextOf(message), kContextEndBytes));
    if (asked && !IsFollowUp(context.back())) break;
    if (context.size() > 2) break;
  }
  context.push_back(Ends(CurrentGoal(session.history.checkpoint->digest()), kContextEndBytes));
  question.context = std::string(absl::StripAsciiWhitespace(absl::StrJoin(context.rbegin(), context.rend(), "\n")));
  return question;
}

std::vector<Question> SubjectsOf(const v1::AssembleContextRequest& request, const Agent& agent,
                                 const Session& session) {
  Question question = QuestionOf(request, session);
  const WindowMessage* live = LiveMessage(session.history.window);
  if (live != nullptr && live != session.history.window.data() && IsSmallTalk(question.text)) {
    const std::string proposal = TextOf(live[-1].message());
    return {{proposal.substr(CharacterStart(proposal, proposal.size() - std::min(proposal.size(), kProposalBytes)))}};
  }
  std::vector<Question> subjects;
  for (std::string& text : agent.input().Requests(question.text)) {
    if (subjects.size() < kMostSubjects) subjects.push_back({std::move(text), question.context});
  }
  return subjects;
}

}  // namespace contextd
