#include "service/cli/commands/why.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "contextd/v1/calls.pb.h"
#include "service/cli/local.h"
#include "service/cli/printing.h"

namespace contextd {
namespace {

const char* WordsFor(v1::Presence presence) {
  switch (presence) {
    case v1::PRESENCE_RAW:
      return "raw, in the conversation";
    case v1::PRESENCE_RECORD:
      return "in the record of folded messages";
    case v1::PRESENCE_RECALLED:
      return "recalled from memory";
    case v1::PRESENCE_DOCUMENTS:
      return "in a document";
    case v1::PRESENCE_INSTRUCTIONS:
      return "in the instructions";
    case v1::PRESENCE_TOOLS:
      return "in a tool's definition";
    default:
      return "left out";
  }
}

std::string PlaceOf(const v1::Source& source) {
  if (!source.place().empty()) return source.place();
  if (source.memory_id().empty()) return absl::StrCat("Message ", source.sequence());
  if (source.session_id().empty()) return absl::StrCat("Memory ", source.memory_id());
  return absl::StrCat("Message ", source.sequence(), " of session ", source.session_id());
}

std::string Sum(const v1::Source& source) {
  int total = 0;
  std::vector<std::string> terms;
  for (const v1::ScoreTerm& term : source.score()) {
    total += term.points();
    terms.push_back(absl::StrFormat("%s %+d", term.name(), term.points()));
  }
  return absl::StrCat(total, " (", absl::StrJoin(terms, ", "), ")");
}

std::string Report(const v1::ExplainPhraseResponse& found) {
  std::string text =
      absl::StrCat("Call ", found.call(),
                   found.sightings().empty() ? " did not show it to the model.\n" : " showed it to the model:\n");
  for (const v1::Sighting& sighting : found.sightings())
    absl::StrAppend(&text, "  ", WordsFor(sighting.presence()), ": ", Printable(sighting.excerpt()), "\n");
  for (const std::string& note : found.unsearched()) absl::StrAppend(&text, "\nNot searched: ", Printable(note), ".\n");
  if (found.sources().empty()) return text + "\nNo message of this session, and no memory of this user, holds it.\n";
  for (const v1::Source& source : found.sources()) {
    absl::StrAppend(&text, "\n",
                    Printable(absl::StrCat(PlaceOf(source), source.speaker().empty() ? "" : ", ", source.speaker(),
                                           ": ", source.excerpt())),
                    "\n  ", WordsFor(source.presence()), source.reason().empty() ? "" : ": ",
                    Printable(source.reason()), "\n");
    if (!source.score().empty()) absl::StrAppend(&text, "  its score: ", Sum(source), "\n");
    if (!source.setting().empty()) absl::StrAppend(&text, "  to keep it: ", Printable(source.setting()), "\n");
    if (!source.agent_patch_json().empty())
      absl::StrAppend(&text, "  in the agent: ", Printable(source.agent_patch_json()), "\n");
  }
  return found.more_sources() == 0
             ? text
             : absl::StrCat(text, "\nIt was said in ", Grouped(found.more_sources()), " more places.\n");
}

}  // namespace

absl::Status Why(const WhyOptions& options) {
  const std::vector<std::string>& words = options.words;
  if (words.size() != 1 && words.size() != 3)
    return Invalid("give PHRASE, or USER SESSION PHRASE, with the phrase in quotes");
  ASSIGN_OR_RETURN(const std::unique_ptr<Local> local,
                   words.size() == 1 ? Local::OpenLast(options.server) : Local::Open(options.server));
  ASSIGN_OR_RETURN(const LastSession which,
                   words.size() == 1 ? FindLastSession(local->client()) : (LastSession{words[0], words[1]}));
  v1::ExplainPhraseRequest request;
  request.set_user_id(which.user);
  request.set_session_id(which.session);
  request.set_phrase(words.back());
  request.set_call(options.call);
  ASSIGN_OR_RETURN(const auto found, local->client().Call<v1::ExplainPhraseResponse>(request));
  ASSIGN_OR_RETURN(const std::string json, options.json ? ToJson(found) : "");
  std::cout << (options.json ? json + "\n" : Report(found));
  return absl::OkStatus();
}

}  // namespace contextd
