#include <iostream>

#include "absl/synchronization/mutex.h"
#include "service/cli/bundle.h"
#include "service/cli/commands/agents.h"
#include "service/cli/commands/archive.h"
#include "service/cli/commands/doctor.h"
#include "service/cli/commands/ingest.h"
#include "service/cli/commands/mcp.h"
#include "service/cli/commands/memory.h"
#include "service/cli/commands/savings.h"
#include "service/cli/commands/serve.h"
#include "service/cli/commands/sessions.h"
#include "service/cli/commands/why.h"
#include "service/cli/flags.h"
#include "service/cli/logging.h"
#include "service/cli/replay/replay.h"
#include "service/cli/run/run.h"

namespace contextd {
namespace {

constexpr const char* kTranscriptsHelp =
    "Files or folders: Claude Code or Codex sessions, mini-swe-agent trajectories, ShareGPT, request bodies or "
    "messages";

constexpr const char* kLocal = "Default: the local one, or else the private store of `contextd run`";

using Action = std::function<absl::Status()>;

// The options live as long as the command does.
template <typename Options>
std::pair<CLI::App&, Options&> AddCommand(CLI::App& parent, const char* name, const char* help,
                                          absl::Status (*run)(const Options&), Action& chosen) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = parent.add_subcommand(name, help);
  command->callback([=, &chosen] { chosen = [=] { return run(*options); }; });
  return {*command, *options};
}

void AddTrialFlags(CLI::App& command, HttpOptions& options) {
  Flag(command, "proxy_shadow", options.shadow, "Always send the original, and record what would have been saved");
  Flag(command, "proxy_holdout", options.holdout,
       "Leave this share of sessions untouched, to compare their bills with the others'")
      ->check(CLI::Range(0.0, 1.0));
}

void AddRun(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "run", "Run an agent through the proxy, as in `contextd run -- claude`", RunCommand, chosen);
  command.add_option("command", options.command, "After --")->required();
  Flag(command, "server", options.server.address,
       "HOST:PORT of a running server. Default: the local one, or one of its own");
  Flag(command, "private", options.own_server, "Always start a server of its own");
  AddTrialFlags(command, options.own.http);
  Flag(command, "catalog_file", options.own.door.engine.catalog_file, "YAML file of further profiles and models");

  auto [inspect, given] = AddCommand(app, "inspect", "Open the last session in the inspector", Inspect, chosen);
  AddClientFlags(inspect, given.server, kLocal);
  inspect.add_option("--http_listen", given.http_listen,
                     "HOST:PORT, for the private store. Default: a free port on loopback");
}

void AddHttpFlags(CLI::App& command, HttpOptions& options) {
  Flag(command, "http_listen", options.listen,
       "HOST:PORT for the proxy, the inspector, the JSON API and MCP. Default: off");
  Repeatable(command, "upstream", options.upstreams,
             "NAME=URL: /NAME/rest goes to URL/rest. Built in: openai, anthropic, gemini");
  Repeatable(command, "http_allow_origin", options.allowed_origins, "Pages of this origin may call the HTTP port");
  Flag(command, "max_streams", options.max_streams, "Most proxy calls at once; more are refused")
      ->check(CLI::Range(1, 100'000));
  Flag(command, "http_idle_seconds", options.idle_seconds, "How long a client may send or read nothing")
      ->check(CLI::Range(1, 86'400));
  Flag(command, "upstream_idle_seconds", options.upstream_idle_seconds, "How long an upstream may send nothing")
      ->check(CLI::Range(1, 86'400));
  Flag(command, "http_drain_seconds", options.drain_seconds, "On SIGTERM, open streams get this long to finish")
      ->check(CLI::Range(0, 86'400));
  Flag(command, "proxy_wait_ms", options.wait_ms, "If assembly takes longer, the original goes out")
      ->check(CLI::Range(1, 30'000));
  AddTrialFlags(command, options);
}

void AddServe(CLI::App& app, Action& chosen) {
  auto [command, options] = AddCommand(app, "serve", "Run the server", Serve, chosen);
  options.door.engine.store.migration = StoreOptions::Migration::kWhenReached;
  Flag(command, "listen", options.listen, "HOST:PORT for gRPC");
  Flag(command, "metrics_listen", options.metrics_listen, "HOST:PORT for Prometheus");
  Flag(command, "health_listen", options.health_listen,
       "HOST:PORT for probes, without TLS. With it, a server is ready once its models and collections are loaded");
  AddHttpFlags(command, options.http);
  AddStoreFlags(command, options.door.engine.store);
  Flag(command, "store_connections", options.door.engine.store.connections, "Most connections to PostgreSQL")
      ->check(CLI::Range(4, 1000));
  Flag(command, "pgvector_from", options.door.engine.pgvector_from,
       "With pgvector, a collection of so many chunks is searched in the database")
      ->check(CLI::PositiveNumber);
  Flag(command, "cache_mb", options.door.engine.cache_mb, "Memory for cached sessions, indexes and agents")
      ->check(CLI::Range(0, 1 << 20));
  Flag(command, "max_request_mb", options.max_request_mb, "Largest request accepted")->check(CLI::Range(1, 1024));
  Flag(command, "max_calls", options.door.max_calls, "Most calls at once; more are refused")
      ->check(CLI::Range(1, 10'000));
  Flag(command, "max_flight_mb", options.door.max_flight_mb, "Most bytes of requests at once; more are refused")
      ->check(CLI::Range(1, 1 << 20));
  Flag(command, "retention_days", options.door.retention_days, "Delete sessions that are idle this long. 0: never")
      ->check(CLI::Range(0.0, 36'500.0));
  Flag(command, "keep_calls", options.door.engine.keep_calls,
       "Keep past calls, for `why` and the inspector. On unless =false");
  Flag(command, "calls_retention_days", options.door.engine.calls_retention_days,
       "Delete past calls this old, and idle proxy sessions that are in no user's memory. 0: never")
      ->check(CLI::Range(0.0, 36'500.0));
  Flag(command, "drain_delay_ms", options.drain_delay_ms, "On SIGTERM, serve this long after going unready")
      ->check(CLI::Range(0, 600'000));
  Flag(command, "until_input_ends", options.until_input_ends,
       "Stop when standard input closes, as it does when a parent dies");
  Flag(command, "only_own_user", options.http.only_own_user, "On 127.0.0.1, serve no other user of the machine");
  Flag(command, "banner", options.banner, "Print the addresses on standard output. On unless =false");
  Flag(command, "otlp_endpoint", options.door.otlp_endpoint,
       "Send traces to this OTLP/HTTP receiver, such as http://collector:4318");
  Flag(command, "otlp_key", options.door.otlp_key, "Its bearer token");
  Flag(command, "keys_file", options.door.keys_file, "YAML file of tenants, with their API keys and limits");
  Flag(command, "tls_cert_file", options.tls.cert_file, "PEM certificate chain; turns TLS on");
  Flag(command, "tls_key_file", options.tls.key_file, "Its key");
  Flag(command, "tls_client_ca_file", options.tls.client_ca_file,
       "Require client certificates that this authority signed");
  Flag(command, "allow_unauthenticated", options.allow_unauthenticated,
       "Allow --listen beyond loopback, open to any caller");
  AddEngineFlags(command, options.door.engine);
}

void AddReplay(CLI::App& app, Action& chosen) {
  auto [command, options] = AddCommand(
      app, "replay", "Send recorded transcripts through a server and print their token ledger", Replay, chosen);
  command.add_option("transcripts", options.transcripts, kTranscriptsHelp)->required();
  Repeatable(command, "agent", options.agent_files,
             "Agent file, or two to compare. A transcript supplies a prompt or tools that it lacks");
  Repeatable(command, "must_survive", options.must_survive, "Fail unless the last request holds this string");
  Flag(command, "documents", options.documents_dir, "Folder of documents to send as candidates with every call");
  Flag(command, "html", options.html_file, "Also write a page of charts to this file");
  Flag(command, "keep", options.keep, "Leave the sessions on --server, for its inspector");
  Flag(command, "serve", options.serve, "Then open the inspector on the replay, until Ctrl-C");
  command.add_option("--http_listen", options.http_listen, "HOST:PORT for --serve. Default: a free port on loopback");
  Flag(command, "profile", options.profile, "Replaces the agent's profile");
  Flag(command, "price", options.price, "US dollars for a million input tokens. Default: the model's")
      ->check(CLI::NonNegativeNumber);
  Flag(command, "calls", options.calls, "Print a row for each call, even of a long run");
  Flag(command, "history", options.history, "Replaces the agent's history budget, in tokens")
      ->check(CLI::NonNegativeNumber);
  Flag(command, "model", options.model, "Default: the transcript's, or gpt-4o");
  Flag(command, "format", options.format, "Of the requests. Default: the transcript's")
      ->check(CLI::IsMember({"openai_chat", "openai_responses", "anthropic", "gemini"}));
  AddClientFlags(command, options.server);
  Flag(command, "json", options.json, "Print JSON");
  AddEngineFlags(command, options.engine);
}

void AddDoctor(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "doctor", "Find where an agent wastes tokens, and how to fix it", Doctor, chosen);
  command.add_option(
      "agent", options.agent,
      "Agent file, or the id of an agent on --server, or transcripts. With none: the last session, or with "
      "--server its calls that name no agent");
  command.add_option("transcripts", options.transcripts, kTranscriptsHelp);
  Flag(command, "model", options.model, "Default: that of the transcripts or the past calls, or gpt-4o");
  AddClientFlags(command, options.server);
  Flag(command, "json", options.json, "Print JSON");
  Flag(command, "strict", options.strict, "Fail if there is a finding that the agent has not accepted");
  AddEngineFlags(command, options.engine);
}

void AddIngest(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "ingest", "Load a folder of documents into a knowledge collection", Ingest, chosen);
  command.add_option("dir", options.folder, "Folder of text, Markdown, MDX, HTML, CSV, docx, PDF and JSON Lines files")
      ->required();
  Flag(command, "collection", options.collection, "Default: the folder's name");
  AddClientFlags(command, options.server);
  Flag(command, "audience", options.audience, "Serve the collection only to these groups, as in staff,partners");
  Flag(command, "encoding", options.encoding, "For files that are not UTF-8 and do not say what they are, such as gbk");
  Flag(command, "wait", options.wait, "Return only when every chunk has its vector");
  Flag(command, "prune", options.prune, "Delete the collection's documents that the folder does not have");
}

void AddArchives(CLI::App& app, Action& chosen) {
  const auto exporting =
      AddCommand(app, "export", "Write a user, a tenant or the whole store as JSON Lines", Export, chosen);
  const auto importing = AddCommand(app, "import", "Add an export to a store, all of it or none", Import, chosen);
  for (const auto& [command, options] : {exporting, importing}) {
    command.add_option("file", options.file, "JSON Lines. Default: the standard stream");
    AddStoreFlags(command, options.store);
  }
  const auto backup =
      AddCommand(app, "backup", "Copy a SQLite store to a file, even while it is served", Backup, chosen);
  backup.first.add_option("file", backup.second.file, "To restore, make it the contextd.db of an empty data folder")
      ->required();
  AddStoreFlags(backup.first, backup.second.store);
  const auto migrate = AddCommand(app, "migrate", "Bring a store to this release's tables", MigrateStore, chosen);
  migrate.first.add_flag("--check", migrate.second.check, "Change nothing, and fail if there is anything to do");
  AddStoreFlags(migrate.first, migrate.second.store);
  Flag(exporting.first, "tenant", exporting.second.tenant,
       "Only this tenant's. With --user, the default is \"default\"");
  Flag(exporting.first, "user", exporting.second.user, "Only this user's sessions and memories");
}

void AddAgents(CLI::App& app, Action& chosen) {
  CLI::App& group = *app.add_subcommand("agents", "Manage a running server's agents")->require_subcommand(1);
  auto [command, options] = AddCommand(group, "apply", "Store a folder's agent files", ApplyAgents, chosen);
  command.add_option("dir", options.folder, "Each file's name is its agent's id")->required();
  command.add_flag("--diff", options.diff, "Only show what would change");
  command.add_flag("--prune", options.prune, "Delete the stored agents that the folder does not have");
  AddClientFlags(command, options.server);
}

void AddSessions(CLI::App& app, Action& chosen) {
  CLI::App& group = *app.add_subcommand("sessions", "Look at a running server's sessions")->require_subcommand(1);
  const auto list = AddCommand(group, "list", "List them", ListSessions, chosen);
  const auto show = AddCommand(group, "show", "Show one's summaries, entities and next request", ShowSession, chosen);
  Flag(list.first, "user", list.second.user, "Only this user's");
  show.first.add_option("user", show.second.user)->required();
  show.first.add_option("session", show.second.session)->required();
  Flag(show.first, "agent", show.second.agent_file, "Agent file, in place of the session's stored agent");
  for (const auto& [command, options] : {list, show}) {
    Flag(command, "json", options.json, "Print JSON");
    AddClientFlags(command, options.server, kLocal);
  }
}

void AddWhy(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "why", "Say whether a call showed a phrase to the model, and if not, why", Why, chosen);
  command.add_option("words", options.words, "PHRASE, for the last session, or USER SESSION PHRASE")->required();
  Flag(command, "call", options.call, "Its number, from 1. Default: the newest")->check(CLI::NonNegativeNumber);
  Flag(command, "json", options.json, "Print JSON");
  AddClientFlags(command, options.server, kLocal);
}

void AddMemory(CLI::App& app, Action& chosen) {
  CLI::App& group =
      *app.add_subcommand("memory", "Read, search or erase what a running server remembers")->require_subcommand(1);
  const auto search = AddCommand(group, "search", "Search a user's long-term memory", SearchMemory, chosen);
  const auto erase = AddCommand(group, "erase", "Erase one memory, or a whole user", EraseMemory, chosen);
  const auto page = AddCommand(group, "page", "Print a user's page", PrintPage, chosen);
  const auto forget = AddCommand(group, "forget", "Withhold a subject and its echoes", ForgetSubject, chosen);
  const auto report =
      AddCommand(group, "report", "Print all that is held of a user, as Markdown", PrintUserExport, chosen);
  for (const auto& [command, options] : {search, erase, page, forget, report}) {
    command.add_option("user", options.user)->required();
    if (&command != &report.first) Flag(command, "json", options.json, "Print JSON");
    AddClientFlags(command, options.server);
  }
  for (const auto& [command, options] : {search, page, forget})
    Flag(command, "namespace", options.memory_namespace, "The memory namespace");
  forget.first.add_option("subject", forget.second.query);
  forget.first.add_option("--words", forget.second.words, "Exact words, in place of a subject");
  forget.first.add_flag("--preview", forget.second.preview, "Only list what would be withheld");
  search.first.add_option("query", search.second.query)->required();
  Flag(search.first, "limit", search.second.limit, "Most matches")->check(CLI::Range(1, 100));
  // No variables: what is erased must be on the command line.
  erase.first.add_option("--id", erase.second.id, "The memory");
  erase.first.add_flag("--all", erase.second.all, "Every session, memory and cached answer of the user");
}

void AddSavings(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "savings", "Print what a running server's proxy has saved", PrintSavings, chosen);
  Flag(command, "days", options.days, "Today and the days before it")->check(CLI::Range(1, 3660));
  Flag(command, "json", options.json, "Print JSON");
  AddClientFlags(command, options.server, kLocal);
}

void AddMcp(CLI::App& app, Action& chosen) {
  auto [command, options] = AddCommand(
      app, "mcp", "Offer a running server's memory and knowledge by MCP, over standard input", ServeMcp, chosen);
  Flag(command, "user", options.user, "Whose memories and sessions the tools reach")->required();
  Flag(command, "namespace", options.memory_namespace, "The memory namespace");
  AddClientFlags(command, options.server);
}

int Main(int argc, char** argv) {
  CLI::App app("Builds the context for an LLM agent's every model call.", "contextd");
  app.set_version_flag("--version", "contextd " CONTEXTD_VERSION);
  app.require_subcommand(1);
  Action chosen;
  for (const auto add : {AddRun, AddServe, AddReplay, AddDoctor, AddIngest, AddAgents, AddSessions, AddWhy, AddMemory,
                         AddSavings, AddMcp, AddArchives})
    add(app, chosen);
  std::string log_level = "info";
  Flag(*app.get_subcommand("serve"), "log_level", log_level, "debug logs every call")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  CLI11_PARSE(app, argc, argv);

  // A program that is run gets the environment as it came.
  if (!app.got_subcommand("run")) FindSystemData();
  StartLogging(log_level);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // Debian's build checks every lock.
  const absl::Status status = chosen();
  if (!status.ok()) std::cerr << "contextd: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace contextd

int main(int argc, char** argv) {
  try {
    return contextd::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "contextd: " << error.what() << "\n";
    return 1;
  }
}
