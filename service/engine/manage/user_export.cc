#include "service/engine/manage/user_export.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/enum_word.h"
#include "base/time_zone.h"
#include "memory/session/message.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/sessions.h"
#include "service/engine/checks.h"

namespace contextd {
namespace {

constexpr size_t kFull = 1 << 20;
constexpr int64_t kBatch = 32;

// As a block of code, in which nothing is markup.
std::string Verbatim(absl::string_view text) {
  return absl::StrCat("    ", absl::StrReplaceAll(text, {{"\r\n", "\n    "}, {"\r", "\n    "}, {"\n", "\n    "}}),
                      "\n\n");
}

// For a name inside a line.
std::string Plain(absl::string_view name) {
  std::string plain;
  for (const char c : name)
    absl::StrAppend(&plain, absl::StrContains("\\`*_[]<>&#|~", c) ? "\\" : "", absl::string_view(&c, 1));
  return plain;
}

std::string When(int64_t micros, absl::TimeZone zone = absl::UTCTimeZone()) {
  return absl::FormatTime("%Y-%m-%d %H:%M %Z", absl::FromUnixMicros(micros), zone);
}

std::string Describe(const storage::Memory& memory) {
  std::string line = absl::StrCat(When(memory.time()), ", ", Plain(memory.speaker()), " (", Plain(memory.name()));
  for (const auto& [label, value] :
       {std::pair("session", &memory.source()), std::pair("namespace", &memory.memory_namespace()),
        std::pair(memory.shared() ? "shared in" : "scope", &memory.scope())}) {
    if (!value->empty()) absl::StrAppend(&line, ", ", label, " ", Plain(*value));
  }
  if (memory.expires() > 0) absl::StrAppend(&line, ", expires ", When(memory.expires()));
  absl::StrAppend(&line, memory.has_withheld() ? ", withheld" : "", ")\n\n", Verbatim(memory.text()));
  for (const auto& [name, value] :
       std::map<std::string, std::string>(memory.metadata().begin(), memory.metadata().end()))
    line += Verbatim(absl::StrCat(name, ": ", value));
  return line;
}

std::string Contents(const v1::Message& message) {
  std::string text;
  for (const v1::Part& part : message.parts()) {
    if (part.has_text()) text += Verbatim(part.text());
    if (part.has_reasoning()) absl::StrAppend(&text, "Reasoning:\n\n", Verbatim(part.reasoning()));
    if (part.has_image() || part.has_opaque())
      text += "An image, a file or a provider's item, which ListMessages returns.\n\n";
  }
  for (const v1::ToolCall& call : message.tool_calls())
    text += Verbatim(absl::StrCat(call.name(), "(", call.arguments_json(), ")"));
  return text;
}

absl::StatusOr<std::string> Opening(Transaction& txn, const SessionRow& row) {
  const storage::Session& record = row.record;
  std::string text = absl::StrCat("## Session ", Plain(row.key.session), "\n\nBegun ", When(record.created()), ". ",
                                  record.last_call(), " model calls.");
  if (!record.scope().empty()) absl::StrAppend(&text, " Scope: ", Plain(record.scope()), ".");
  if (record.parent().sequence() > 0)
    absl::StrAppend(&text, " Its first ", record.parent().sequence(), " messages are those of ",
                    Plain(record.parent().session()), ".");
  text += "\n\n";
  for (const storage::Preamble& each : record.preamble())
    absl::StrAppend(&text, "Instructions:\n\n", Contents(each.entry().message()));
  if (!record.session_context().empty()) absl::StrAppend(&text, "Context:\n\n", Verbatim(record.session_context()));
  ASSIGN_OR_RETURN(const storage::Checkpoint checkpoint, ReadCheckpoint(txn, row.key, kNewest));
  for (const storage::Summary& summary : checkpoint.digest().summaries()) {
    text += "Summary:\n\n";
    for (const storage::Note& note : summary.notes()) text += Verbatim(note.text());
  }
  return text;
}

// These two go on after `done`, and return false if the page is full first.
absl::StatusOr<bool> AddMemories(Transaction& txn, const UserKey& key, int64_t& done, std::string& text) {
  if (done == 0) absl::StrAppend(&text, "# What is held of ", Plain(key.user), "\n\n## Memories\n\n");
  while (text.size() < kFull) {
    ASSIGN_OR_RETURN(const std::vector<storage::Memory> batch, ReadMemoriesAfter(txn, key, done, kBatch));
    if (batch.empty()) return true;
    for (const storage::Memory& memory : batch) text += Describe(memory);
    done = batch.back().id();
  }
  return false;
}

absl::StatusOr<bool> AddMessages(Transaction& txn, const SessionRow& row, int64_t& done, std::string& text) {
  const absl::TimeZone zone = ZoneNamed(row.record.time_zone());
  for (done = std::max(done, row.record.parent().sequence()); done < row.record.last_sequence(); ++done) {
    if (text.size() >= kFull) return false;
    RETURN_IF_ERROR(ReadEntries(txn, row.key, done + 1, done + 1, [&](const storage::LogEntry& entry) {
      const v1::Message& message = entry.message();
      absl::StrAppend(&text, "Message ", message.sequence(), ", ",
                      When(absl::ToUnixMicros(absl::FromUnixSeconds(message.time().seconds())), zone), ", ",
                      EnumWord(v1::Role_Name(message.role()), "ROLE_"), "\n\n", Contents(message));
    }));
    ASSIGN_OR_RETURN(const std::vector<Revision> revisions, row.record.has_revisions()
                                                                ? ReadRevisions(txn, row.key, done + 1, done + 1)
                                                                : std::vector<Revision>());
    for (const Revision& revision : revisions) {
      if (revision.message) absl::StrAppend(&text, "Later changed to:\n\n", Contents(*revision.message));
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<v1::ExportUserResponse> ExportUser(Transaction& txn, const UserKey& key, absl::string_view page_token) {
  // The token has a session, or none for the memories, and how far that has got.
  ASSIGN_OR_RETURN(const Page page, ReadPage(0, page_token, 2));
  SessionKey at{key, page.after[0]};
  int64_t done = 0;
  if (!page_token.empty() && !absl::SimpleAtoi(page.after[1], &done))
    return Invalid("page_token: is not from ExportUser");
  v1::ExportUserResponse reply;
  std::string& text = *reply.mutable_text();
  while (true) {
    ASSIGN_OR_RETURN(const SessionRow row, ReadSession(txn, at));
    ASSIGN_OR_RETURN(const bool ended,
                     at.session.empty() ? AddMemories(txn, key, done, text) : AddMessages(txn, row, done, text));
    if (!ended || text.size() >= kFull) {
      reply.set_next_page_token(PageToken({at.session, absl::StrCat(done)}));
      return reply;
    }
    ASSIGN_OR_RETURN(const std::vector<SessionRow> next, FindSessionsAfter(txn, {.user = key.user}, at, 1));
    if (next.empty()) return reply;
    ASSIGN_OR_RETURN(const std::string opening, Opening(txn, next.front()));
    text += opening;
    at = next.front().key;
    done = 0;
  }
}

}  // namespace contextd
