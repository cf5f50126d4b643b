#include "service/cli/commands/memory.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/enum_word.h"
#include "base/status.h"
#include "contextd/v1/memory.pb.h"
#include "service/cli/printing.h"

namespace contextd {
namespace {

template <typename Reply>
absl::Status CallAndPrint(const MemoryOptions& options, const google::protobuf::Message& request,
                          std::string (*describe)(const Reply&)) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(options.server));
  ASSIGN_OR_RETURN(const Reply reply, client->Call<Reply>(request));
  ASSIGN_OR_RETURN(const std::string json, options.json ? ToJson(reply) : "");
  std::cout << (options.json ? json + "\n" : describe(reply));
  return absl::OkStatus();
}

std::string Matches(const v1::SearchMemoriesResponse& found) {
  std::vector<std::vector<std::string>> rows = {{"score", "id", "kind", "day", "text"}};
  for (const v1::MemoryMatch& match : found.matches()) {
    const v1::Memory& memory = match.memory();
    rows.push_back({absl::StrFormat("%.2f", match.score()), memory.memory_id(),
                    EnumWord(v1::MemoryKind_Name(memory.kind()), "MEMORY_KIND_"),
                    absl::FormatTime("%F", absl::FromUnixSeconds(memory.time().seconds()), absl::UTCTimeZone()),
                    memory.text()});
  }
  return Table(rows);
}

std::string Erased(const v1::EraseUserResponse& erased) {
  return absl::StrFormat("erased %d sessions, %d messages, %d memories and %d cached answers\n", erased.sessions(),
                         erased.messages(), erased.memories(), erased.cached_answers());
}

std::string Withheld(const v1::ForgetSubjectResponse& taken) {
  std::vector<std::vector<std::string>> rows = {{"id", "speaker", "text"}};
  for (const v1::Memory& memory : taken.memories())
    rows.push_back({memory.memory_id(), memory.speaker(), memory.text()});
  return taken.count() == 0 ? "nothing was found\n" : Table(rows);
}

std::string PageText(const v1::GetPageResponse& page) { return PrintableLines(page.text()) + "\n"; }

std::string Deleted(const v1::DeleteMemoryResponse& /*deleted*/) { return "erased 1 memory\n"; }

}  // namespace

absl::Status SearchMemory(const MemoryOptions& options) {
  v1::SearchMemoriesRequest request;
  request.set_user_id(options.user);
  request.set_query(options.query);
  request.set_memory_namespace(options.memory_namespace);
  request.set_limit(options.limit);
  return CallAndPrint(options, request, Matches);
}

absl::Status PrintPage(const MemoryOptions& options) {
  v1::GetPageRequest request;
  request.set_user_id(options.user);
  request.set_memory_namespace(options.memory_namespace);
  return CallAndPrint(options, request, PageText);
}

absl::Status ForgetSubject(const MemoryOptions& options) {
  v1::ForgetSubjectRequest request;
  request.set_user_id(options.user);
  request.set_memory_namespace(options.memory_namespace);
  request.set_subject(options.query);
  request.set_words(options.words);
  request.set_preview(options.preview);
  return CallAndPrint(options, request, Withheld);
}

absl::Status PrintUserExport(const MemoryOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(options.server));
  v1::ExportUserRequest request;
  request.set_user_id(options.user);
  do {
    ASSIGN_OR_RETURN(const auto page, client->Call<v1::ExportUserResponse>(request));
    std::cout << PrintableLines(page.text());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::Status EraseMemory(const MemoryOptions& options) {
  if (options.all != options.id.empty())
    return Invalid("give --id for one memory, or --all for the user's every session and memory");
  if (options.all) {
    v1::EraseUserRequest request;
    request.set_user_id(options.user);
    return CallAndPrint(options, request, Erased);
  }
  v1::DeleteMemoryRequest request;
  request.set_user_id(options.user);
  request.set_memory_id(options.id);
  return CallAndPrint(options, request, Deleted);
}

}  // namespace contextd
