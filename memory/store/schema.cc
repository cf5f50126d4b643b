#include "memory/store/schema.h"

#include <array>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "memory/store/tables/quotas.h"

namespace contextd {
namespace {

// Entry N takes a store from version N to N + 1. A released entry is never edited. During a rolling upgrade the
// last release runs on the new schema, so an entry takes away nothing that it needs.
constexpr auto kMigrations = std::to_array<absl::string_view>({R"(
CREATE TABLE agents (
  tenant TEXT NOT NULL, agent_id TEXT NOT NULL, version BIGINT NOT NULL, fingerprint BIGINT NOT NULL,
  body BYTEA NOT NULL,
  PRIMARY KEY (tenant, agent_id));
CREATE TABLE users (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, generation BIGINT NOT NULL, revision BIGINT NOT NULL,
  last_memory BIGINT NOT NULL, last_deletion BIGINT NOT NULL,
  PRIMARY KEY (tenant, user_id));
CREATE TABLE sessions (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, version BIGINT NOT NULL,
  updated BIGINT NOT NULL, body BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id));
CREATE TABLE messages (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, sequence BIGINT NOT NULL,
  fingerprint BIGINT NOT NULL, body BYTEA NOT NULL, original BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, sequence));
CREATE TABLE requests (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, request_id TEXT NOT NULL,
  fingerprint BIGINT NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, request_id));
CREATE TABLE checkpoints (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, sequence BIGINT NOT NULL,
  body BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, sequence));
CREATE TABLE memories (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, id BIGINT NOT NULL, namespace TEXT NOT NULL, revision BIGINT NOT NULL,
  kind BIGINT NOT NULL, source TEXT NOT NULL, sequence BIGINT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL,
  time BIGINT NOT NULL, expires BIGINT NOT NULL, body BYTEA NOT NULL,
  embedder TEXT NOT NULL, vector BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, id));
CREATE UNIQUE INDEX memories_by_name ON memories (tenant, user_id, name);
CREATE INDEX memories_by_key ON memories (tenant, user_id, namespace, key, time, id) WHERE key <> '';
CREATE INDEX memories_by_expiry ON memories (expires) WHERE expires > 0;
CREATE INDEX memories_by_revision ON memories (tenant, user_id, namespace, revision, id);
CREATE INDEX memories_by_source ON memories (tenant, user_id, source, sequence);
CREATE INDEX memories_by_embedder ON memories (embedder);
CREATE TABLE documents (
  tenant TEXT NOT NULL, collection TEXT NOT NULL, document_id TEXT NOT NULL, fingerprint BIGINT NOT NULL,
  body BYTEA NOT NULL, content BYTEA NOT NULL,
  PRIMARY KEY (tenant, collection, document_id));
CREATE TABLE snapshots (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, namespace TEXT NOT NULL, embedder TEXT NOT NULL, graph BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, namespace));
CREATE TABLE answers (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, sequence BIGINT NOT NULL,
  audience TEXT NOT NULL, agent_id TEXT NOT NULL, key BIGINT NOT NULL, words BIGINT NOT NULL, created BIGINT NOT NULL,
  expires BIGINT NOT NULL, question BYTEA NOT NULL, body BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, sequence));
CREATE INDEX answers_by_key ON answers (tenant, audience, key, words);
CREATE INDEX answers_by_age ON answers (tenant, audience, agent_id, created);
CREATE INDEX answers_by_expiry ON answers (expires);
CREATE TABLE purges (stamp BIGINT PRIMARY KEY))",
                                                               R"(
CREATE TABLE jobs (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, kind BIGINT NOT NULL,
  first_sequence BIGINT NOT NULL, last_sequence BIGINT NOT NULL, next_sequence BIGINT NOT NULL, stamp BIGINT NOT NULL,
  due BIGINT NOT NULL, failures BIGINT NOT NULL, error TEXT NOT NULL, draft BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, kind, first_sequence));
CREATE INDEX jobs_by_due ON jobs (due) WHERE due > 0;
CREATE INDEX sessions_by_age ON sessions (tenant, updated))",
                                                               R"(
CREATE TABLE text_vectors (
  embedder TEXT NOT NULL, fingerprint BIGINT NOT NULL, created BIGINT NOT NULL, vector BYTEA NOT NULL,
  PRIMARY KEY (embedder, fingerprint));
CREATE INDEX text_vectors_by_age ON text_vectors (created))",
                                                               R"(
CREATE TABLE links (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, sequence BIGINT NOT NULL, link BIGINT NOT NULL,
  created BIGINT NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, sequence, link));
CREATE INDEX links_by_link ON links (tenant, user_id, link, created);
CREATE TABLE savings (
  tenant TEXT NOT NULL, day TEXT NOT NULL, model TEXT NOT NULL, agent_id TEXT NOT NULL, shadow BIGINT NOT NULL,
  calls BIGINT NOT NULL, billed_calls BIGINT NOT NULL, tokens BIGINT NOT NULL, tokens_without BIGINT NOT NULL,
  cost BIGINT NOT NULL, cost_without BIGINT NOT NULL,
  PRIMARY KEY (tenant, day, model, agent_id, shadow));
CREATE TABLE secrets (name TEXT NOT NULL PRIMARY KEY, secret BYTEA NOT NULL))",
                                                               R"(
CREATE TABLE embedders (embedder TEXT NOT NULL PRIMARY KEY, since BIGINT NOT NULL, seen BIGINT NOT NULL);
CREATE INDEX memories_to_embed ON memories (embedder, tenant, user_id);
DROP INDEX memories_by_embedder;
CREATE INDEX jobs_by_user ON jobs (tenant, user_id, due) WHERE due > 0;
CREATE INDEX users_to_erase ON users (tenant, user_id) WHERE generation = -1;
CREATE TABLE quotas (tenant TEXT NOT NULL PRIMARY KEY, bytes BIGINT NOT NULL, measured BIGINT NOT NULL);
CREATE TABLE charges (tenant TEXT NOT NULL, bytes BIGINT NOT NULL))",
                                                               R"(
CREATE TABLE calls (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, number BIGINT NOT NULL,
  sequence BIGINT NOT NULL, time BIGINT NOT NULL, whole BIGINT NOT NULL, billed BYTEA NOT NULL, body BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, number));
CREATE INDEX calls_by_age ON calls (time) WHERE whole = 1)",
                                                               R"(
ALTER TABLE sessions ADD COLUMN transient BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sessions_to_expire ON sessions (updated) WHERE transient = 1)",
                                                               R"(
ALTER TABLE sessions ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN shared BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_parent ON sessions (tenant, user_id, parent, shared) WHERE shared > 0;
CREATE TABLE revisions (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, sequence BIGINT NOT NULL,
  fingerprint BIGINT NOT NULL, body BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, sequence));
CREATE TABLE texts (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, digest BIGINT NOT NULL, body BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, digest));
CREATE TABLE text_uses (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, kind BIGINT NOT NULL, digest BIGINT NOT NULL,
  PRIMARY KEY (tenant, user_id, session_id, kind, digest));
CREATE INDEX text_uses_by_digest ON text_uses (tenant, user_id, digest))",
                                                               R"(
CREATE TABLE rulings (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, subject BIGINT NOT NULL, session_id TEXT NOT NULL,
  sequence BIGINT NOT NULL, body BYTEA NOT NULL,
  PRIMARY KEY (tenant, user_id, subject, session_id));
CREATE INDEX rulings_by_session ON rulings (tenant, user_id, session_id, sequence);
CREATE TABLE members (
  tenant TEXT NOT NULL, user_id TEXT NOT NULL, space TEXT NOT NULL, number BIGINT NOT NULL,
  PRIMARY KEY (tenant, user_id, space));
CREATE INDEX members_by_space ON members (tenant, space);
CREATE UNIQUE INDEX members_by_number ON members (tenant, number);
ALTER TABLE sessions ADD COLUMN paged BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sessions_to_page ON sessions (updated) WHERE paged = 0)",
                                                               R"(
CREATE TABLE collections (
  tenant TEXT NOT NULL, collection TEXT NOT NULL, audiences TEXT NOT NULL,
  PRIMARY KEY (tenant, collection));
CREATE TABLE mirrors (
  tenant TEXT NOT NULL, collection TEXT NOT NULL, stamp BIGINT NOT NULL, origin TEXT NOT NULL,
  revision BIGINT NOT NULL, id BIGINT NOT NULL, pruned BIGINT NOT NULL, ready BIGINT NOT NULL,
  PRIMARY KEY (tenant, collection)))"});

// Has the database add a row to `charges` for each change of size in a table of a tenant that has a row in `quotas`.
absl::Status AddChargeTriggers(Transaction& txn, SqlDialect dialect, const MeteredTable& table) {
  const auto charge = [&](absl::string_view event) {
    const std::string bytes =
        absl::StrCat(event == "DELETE" ? "0" : table.Size("NEW."), " - ", event == "INSERT" ? "0" : table.Size("OLD."));
    return absl::StrCat("INSERT INTO charges SELECT tenant, ", bytes,
                        " FROM quotas WHERE tenant = ", event == "DELETE" ? "OLD" : "NEW", ".tenant;");
  };
  const std::string name = absl::StrCat("charge_", table.name);
  std::string cases;
  for (const char* event : {"INSERT", "UPDATE", "DELETE"}) {
    absl::StrAppend(&cases, " WHEN '", event, "' THEN ", charge(event));
    if (dialect == SqlDialect::kPostgres) continue;
    RETURN_IF_ERROR(txn.Run(absl::StrCat("CREATE TRIGGER ", name, "_", event, " AFTER ", event, " ON ", table.name,
                                         " BEGIN ", charge(event), " END"),
                            {}));
  }
  if (dialect == SqlDialect::kSqlite) return absl::OkStatus();
  RETURN_IF_ERROR(
      txn.Run(absl::StrCat("CREATE FUNCTION ", name,
                           "() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$BEGIN CASE TG_OP",
                           cases, " END CASE; RETURN NULL; END$$"),
              {}));
  return txn.Run(absl::StrCat("CREATE TRIGGER ", name, " AFTER INSERT OR UPDATE OR DELETE ON ", table.name,
                              " FOR EACH ROW EXECUTE FUNCTION ", name, "()"),
                 {});
}

}  // namespace

absl::StatusOr<Migrations> CountMigrations(Transaction& txn) {
  RETURN_IF_ERROR(txn.Run("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)", {}));
  ASSIGN_OR_RETURN(const int64_t version, txn.Number("SELECT version FROM migrations ORDER BY version", {}));
  if (version > std::ssize(kMigrations)) {
    return absl::FailedPreconditionError(absl::StrCat("the store has format version ", version,
                                                      " and this release reads ", kMigrations.size(),
                                                      " at most; run a newer contextd"));
  }
  return Migrations{version, std::ssize(kMigrations)};
}

absl::Status Migrate(Transaction& txn, SqlDialect dialect) {
  // The collation that orders text by its bytes.
  const absl::string_view by_bytes = dialect == SqlDialect::kSqlite ? "BINARY" : "\"C\"";
  ASSIGN_OR_RETURN(const Migrations migrations, CountMigrations(txn));
  for (int64_t version = migrations.applied; version < migrations.known;) {
    const std::string statements =
        absl::StrReplaceAll(kMigrations[version], {{" TEXT ", absl::StrCat(" TEXT COLLATE ", by_bytes, " ")}});
    for (const absl::string_view statement : absl::StrSplit(statements, ';')) RETURN_IF_ERROR(txn.Run(statement, {}));
    RETURN_IF_ERROR(txn.Run("INSERT INTO migrations VALUES ($1)", {++version}));
    for (const MeteredTable& table : kMeteredTables) {
      if (table.since_version == version) RETURN_IF_ERROR(AddChargeTriggers(txn, dialect, table));
    }
  }
  return absl::OkStatus();
}

}  // namespace contextd
