#include "memory/store/archive.h"

#include <google/protobuf/util/json_util.h>

#include <deque>
#include <istream>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "base/yaml.h"
#include "contextd/storage/call.pb.h"
#include "contextd/storage/log.pb.h"
#include "contextd/storage/memory.pb.h"
#include "contextd/v1/knowledge.pb.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/sql.h"
#include "memory/store/tables/users.h"

namespace contextd {
namespace {

constexpr int64_t kArchiveVersion = 1;

enum class Type : uint8_t {
  kText,
  kNumber,  // Written as a string, as protobuf does: many JSON tools round 64 bits.
  kBytes,   // That are text.
  kBody,
  // These are not written, but made anew.
  kStamp,
  kNoText,
  kNoBytes,
};

struct Column {
  bool written() const { return type <= Type::kBody; }

  const char* name;
  Type type = Type::kText;
  // For a second kBody column, which holds another message than the table's.
  const google::protobuf::Message* body = nullptr;
  // Older exports lack it. It is then 0 or empty.
  bool later = false;
};

struct Table {
  std::unique_ptr<google::protobuf::Message> NewBody(const Column& column) const {
    return std::unique_ptr<google::protobuf::Message>((column.body != nullptr ? column.body : body)->New());
  }

  const char* name;
  const google::protobuf::Message* body;
  // The primary key comes first.
  int key_size;
  std::vector<Column> columns;
};

const std::vector<Table>& Tables() {
  using enum Type;
  static const auto* const kTables = new std::vector<Table>{
      {"agents",
       &v1::Agent::default_instance(),
       2,
       {{"tenant"}, {"agent_id"}, {"version", kNumber}, {"fingerprint", kNumber}, {"body", kBody}}},
      {"users",
       nullptr,
       2,
       {{"tenant"},
        {"user_id"},
        {"generation", kStamp},
        {"revision", kNumber},
        {"last_memory", kNumber},
        {"last_deletion", kNumber}}},
      {"sessions",
       &storage::Session::default_instance(),
       3,
       {{"tenant"},
        {"user_id"},
        {"session_id"},
        {"version", kStamp},
        {"updated", kNumber},
        {"body", kBody},
        {"transient", kNumber, nullptr, true},
        {"parent", kText, nullptr, true},
        {"shared", kNumber, nullptr, true},
        {"paged", kNumber, nullptr, true}}},
      {"texts",
       &storage::SharedText::default_instance(),
       3,
       {{"tenant"}, {"user_id"}, {"digest", kNumber}, {"body", kBody}}},
      {"text_uses", nullptr, 5, {{"tenant"}, {"user_id"}, {"session_id"}, {"kind", kNumber}, {"digest", kNumber}}},
      {"revisions",
       &v1::Message::default_instance(),
       4,
       {{"tenant"}, {"user_id"}, {"session_id"}, {"sequence", kNumber}, {"fingerprint", kNumber}, {"body", kBody}}},
      {"messages",
       &storage::LogEntry::default_instance(),
       4,
       {{"tenant"},
        {"user_id"},
        {"session_id"},
        {"sequence", kNumber},
        {"fingerprint", kNumber},
        {"body", kBody},
        {"original", kBytes}}},
      {"requests", nullptr, 4, {{"tenant"}, {"user_id"}, {"session_id"}, {"request_id"}, {"fingerprint", kNumber}}},
      {"checkpoints",
       &storage::Checkpoint::default_instance(),
       4,
       {{"tenant"}, {"user_id"}, {"session_id"}, {"sequence", kNumber}, {"body", kBody}}},
      {"calls",
       &storage::Call::default_instance(),
       4,
       {{"tenant"},
        {"user_id"},
        {"session_id"},
        {"number", kNumber},
        {"sequence", kNumber},
        {"time", kNumber},
        {"whole", kNumber},
        {"billed", kBody, &v1::Usage::default_instance()},
        {"body", kBody}}},
      {"memories",
       &storage::Memory::default_instance(),
       3,
       {{"tenant"},
        {"user_id"},
        {"id", kNumber},
        {"namespace"},
        {"revision", kNumber},
        {"kind", kNumber},
        {"source"},
        {"sequence", kNumber},
        {"name"},
        {"key"},
        {"time", kNumber},
        {"expires", kNumber},
        {"body", kBody},
        {"embedder", kNoText},
        {"vector", kNoBytes}}},
      {"rulings",
       &storage::Ruling::default_instance(),
       4,
       {{"tenant"}, {"user_id"}, {"subject", kNumber}, {"session_id"}, {"sequence", kNumber}, {"body", kBody}}},
      {"members", nullptr, 3, {{"tenant"}, {"user_id"}, {"space"}, {"number", kNumber}}},
      {"collections", nullptr, 2, {{"tenant"}, {"collection"}, {"audiences"}}},
      {"documents",
       &v1::KnowledgeDocument::default_instance(),
       3,
       {{"tenant"}, {"collection"}, {"document_id"}, {"fingerprint", kNumber}, {"body", kBody}, {"content", kBytes}}},
  };
  return *kTables;
}

std::string Names(absl::Span<const Column> columns) {
  return absl::StrJoin(columns, ", ", [](std::string* out, const Column& column) { *out += column.name; });
}

absl::StatusOr<Json> Cell(const Table& table, const Row& row, int index) {
  const Type type = table.columns[index].type;
  if (type == Type::kNumber) return Json::String(absl::StrCat(row.Int(index)));
  if (type != Type::kBody) return Json::String(row.Bytes(index));
  const std::unique_ptr<google::protobuf::Message> body = table.NewBody(table.columns[index]);
  RETURN_IF_ERROR(row.Parse(index, *body));
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(*body, &json);
  if (!status.ok()) return absl::DataLossError(status.ToString());
  return Json::Raw(json);
}

absl::Status ExportTable(Transaction& txn, const Table& table, const UserKey& only, std::ostream& out, int64_t& rows) {
  const bool is_of_users = absl::string_view(table.columns[1].name) == "user_id";
  if (!only.user.empty() && !is_of_users) return absl::OkStatus();
  std::vector<Value> parameters = {only.tenant, only.user};
  parameters.resize(only.tenant.empty() ? 0 : only.user.empty() ? 1 : 2);
  const std::array<const char*, 3> conditions = {"", " WHERE tenant = $1", OF_USER};
  const std::string sql =
      absl::StrCat("SELECT ", Names(table.columns), " FROM ", table.name, conditions.at(parameters.size()),
                   " ORDER BY ", Names(absl::MakeSpan(table.columns).first(table.key_size)));
  ASSIGN_OR_RETURN(const std::vector<UserKey> leaving, ReadUsersBeingErased(txn));
  return txn.Scan(sql, parameters, [&](const Row& row) -> absl::Status {
    const auto owns_it = [&](const UserKey& key) { return key.tenant == row.Bytes(0) && key.user == row.Bytes(1); };
    if (is_of_users && std::ranges::any_of(leaving, owns_it)) return absl::OkStatus();
    Json line = Json::Object();
    line.Add("table", Json::String(table.name));
    for (int i = 0; i < std::ssize(table.columns); ++i) {
      if (!table.columns[i].written()) continue;
      ASSIGN_OR_RETURN(Json cell, Cell(table, row, i));
      line.Add(table.columns[i].name, std::move(cell));
    }
    ++rows;
    out << line.Dump() << '\n';
    return absl::OkStatus();
  });
}

// `body` keeps the bytes that the value borrows.
absl::StatusOr<Value> ReadCell(const Table& table, const Column& column, const Json& cell, std::string& body) {
  if (column.type == Type::kStamp) return RandomStamp();
  if (column.later && cell.is_null())
    return column.type == Type::kNumber ? Value(int64_t{0}) : Value(absl::string_view());
  if (column.type == Type::kBody) {
    const std::unique_ptr<google::protobuf::Message> message = table.NewBody(column);
    RETURN_IF_ERROR(JsonToProto(cell, *message));
    body = message->SerializeAsString();
    return Blob{body};
  }
  if (column.written() && !cell.is_string()) return Invalid("must be a string");
  if (column.type == Type::kBytes || column.type == Type::kNoBytes)
    return Blob{column.written() ? cell.text : absl::string_view()};
  if (column.type != Type::kNumber) return column.written() ? cell.text : absl::string_view();
  int64_t number = 0;
  if (!absl::SimpleAtoi(cell.text, &number)) return Invalid("must hold a whole number");
  return number;
}

absl::Status ImportRow(Transaction& txn, const Json& line) {
  const auto table = std::ranges::find(Tables(), line["table"].text, &Table::name);
  if (table == Tables().end()) return Invalid("table: is not one that contextd exports");
  std::vector<Value> values;
  std::string places;
  std::deque<std::string> bodies;
  for (const Column& column : table->columns) {
    ASSIGN_OR_RETURN(values.emplace_back(),
                     Within(column.name, ReadCell(*table, column, line[column.name], bodies.emplace_back())));
    absl::StrAppend(&places, places.empty() ? "$" : ", $", values.size());
  }
  ASSIGN_OR_RETURN(const int64_t inserted,
                   txn.Number(absl::StrCat("INSERT INTO ", table->name, " (", Names(table->columns), ") VALUES (",
                                           places, ") ON CONFLICT DO NOTHING RETURNING 1"),
                              values));
  if (inserted != 0) return absl::OkStatus();
  const Json& owner = line[table->columns[1].name];
  return absl::AlreadyExistsError(absl::StrCat(
      "the store already has ", owner.text.empty() ? "knowledge" : absl::StrCat(owner.key, " ", Quoted(owner.text)),
      "; remove it first, or import into a new store"));
}

absl::Status CheckHeader(const Json& line) {
  const std::optional<int64_t> version = line["contextd_export"].AsInteger();
  if (!version) return Invalid("this is not a file from `contextd export`");
  return *version <= kArchiveVersion ? absl::OkStatus() : Invalid("the file is from a newer contextd");
}

}  // namespace

absl::StatusOr<int64_t> ExportArchive(Store& store, const UserKey& only, std::ostream& out) {
  return store.Fetch(CallContext::InBackground(), [&](Transaction& txn) -> absl::StatusOr<int64_t> {
    int64_t rows = 0;
    out << R"({"contextd_export":)" << kArchiveVersion << "}\n";
    for (const Table& table : Tables()) RETURN_IF_ERROR(ExportTable(txn, table, only, out, rows));
    if (rows == 0 && !only.tenant.empty()) {
      return absl::NotFoundError(absl::StrCat("there is ",
                                              only.user.empty() ? "nothing" : "no user " + Quoted(only.user),
                                              " in the tenant ", Quoted(only.tenant)));
    }
    out << R"({"rows":)" << rows << "}\n" << std::flush;
    if (!out) return absl::UnavailableError("cannot write the export; is the disk full?");
    return rows;
  });
}

absl::StatusOr<int64_t> ImportArchive(Store& store, std::istream& in) {
  return store.Change(CallContext::InBackground(), [&](Transaction& txn) -> absl::StatusOr<int64_t> {
    int64_t total = 0;
    int64_t rows = 0;
    bool open = false;  // From a header to its count. Exports may be joined end to end.
    int64_t number = 0;
    for (std::string text; std::getline(in, text);) {
      const std::string place = absl::StrCat("line ", ++number);
      const absl::string_view trimmed = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
      if (trimmed.empty()) continue;
      ASSIGN_OR_RETURN(const Json line, Within(place, Json::Parse(trimmed)));
      if (!open) {
        RETURN_IF_ERROR(Within(place, CheckHeader(line)));
        open = true;
      } else if (line["rows"].is_null()) {
        RETURN_IF_ERROR(Within(place, ImportRow(txn, line)));
        ++rows;
      } else {
        if (line["rows"].AsInteger() != rows)
          return Invalid(place, ": ", line["rows"].text, " rows were exported, but ", rows, " are here");
        total += std::exchange(rows, 0);
        open = false;
      }
    }
    if (open || number == 0) return Invalid("the file ends early: its last line must be the count of rows");
    return total;
  });
}

}  // namespace contextd
