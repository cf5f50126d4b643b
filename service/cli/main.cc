#include <iostream>

#include "service/cli/archive.h"
#include "service/cli/doctor.h"
#include "service/cli/flags.h"
#include "service/cli/ingest.h"
#include "service/cli/logging.h"
#include "service/cli/replay.h"
#include "service/cli/serve.h"

namespace contextd {
namespace {

constexpr const char* kTranscriptsHelp =
    "Files, or folders of them, with OpenAI chat messages: a JSON array, a request body, or JSON Lines";

CLI::App* AddServe(CLI::App& app, ServerOptions& options) {
  CLI::App& command = *app.add_subcommand("serve", "Run the gRPC server");
  Flag(command, "listen", options.listen, "HOST:PORT for gRPC");
  Flag(command, "metrics_listen", options.metrics_listen, "HOST:PORT for Prometheus");
  Flag(command, "health_listen", options.health_listen, "HOST:PORT for health checks alone, without TLS");
  AddStoreFlags(command, options.engine.store);
  Flag(command, "store_connections", options.engine.store.connections, "Most connections to PostgreSQL")
      ->check(CLI::Range(4, 1000));
  Flag(command, "cache_mb", options.engine.cache_mb, "Memory for cached sessions, indexes and agents")
      ->check(CLI::Range(0, 1 << 20));
  Flag(command, "max_request_mb", options.max_request_mb, "Largest request accepted")->check(CLI::Range(1, 1024));
  Flag(command, "max_calls", options.max_calls, "Most calls at once; more are refused")->check(CLI::Range(1, 10'000));
  Flag(command, "retention_days", options.retention_days, "Delete sessions that are idle this long. 0: never")
      ->check(CLI::Range(0.0, 36'500.0));
  Flag(command, "drain_delay_ms", options.drain_delay_ms, "On SIGTERM, serve this long after going unready")
      ->check(CLI::Range(0, 600'000));
  Flag(command, "keys_file", options.keys_file, "YAML file of tenants, with their API keys and limits");
  Flag(command, "tls_cert_file", options.tls.cert_file, "PEM certificate chain; turns TLS on");
  Flag(command, "tls_key_file", options.tls.key_file, "Its key");
  Flag(command, "tls_client_ca_file", options.tls.client_ca_file,
       "Require client certificates that this authority signed");
  Flag(command, "allow_unauthenticated", options.allow_unauthenticated,
       "Allow --listen beyond loopback, open to any caller");
  AddEngineFlags(command, options.engine);
  return &command;
}

CLI::App* AddReplay(CLI::App& app, ReplayOptions& options) {
  CLI::App& command =
      *app.add_subcommand("replay", "Send recorded transcripts through a server and print their token ledger");
  command.add_option("transcripts", options.transcripts, kTranscriptsHelp)->required();
  Repeatable(command, "agent", options.agent_files,
             "Agent file, or two to compare. A transcript supplies a prompt or tools that it lacks");
  Repeatable(command, "must_survive", options.must_survive, "Fail unless the last request holds this string");
  Flag(command, "documents", options.documents_dir, "Folder of documents to send as candidates with every call");
  Flag(command, "html", options.html_file, "Also write a page of charts to this file");
  Flag(command, "profile", options.profile, "Replaces the agent's profile");
  Flag(command, "history", options.history, "Replaces the agent's history budget, in tokens")
      ->check(CLI::NonNegativeNumber);
  Flag(command, "model", options.model, "Default: the transcript's, or gpt-4o");
  Flag(command, "format", options.format, "Of the requests")
      ->check(CLI::IsMember({"openai_chat", "openai_responses", "anthropic", "gemini"}));
  AddClientFlags(command, options.server);
  Flag(command, "json", options.json, "Print JSON");
  AddEngineFlags(command, options.engine);
  return &command;
}

CLI::App* AddDoctor(CLI::App& app, DoctorOptions& options) {
  CLI::App& command = *app.add_subcommand("doctor", "Find where an agent wastes tokens, and how to fix it");
  command.add_option("agent", options.agent, "Agent file, or the id of an agent on --server")->required();
  command.add_option("transcripts", options.transcripts, kTranscriptsHelp);
  Flag(command, "model", options.model, "Default: the transcripts', or gpt-4o");
  AddClientFlags(command, options.server);
  Flag(command, "json", options.json, "Print JSON");
  Flag(command, "strict", options.strict, "Fail if there is a finding that the agent has not accepted");
  AddEngineFlags(command, options.engine);
  return &command;
}

CLI::App* AddIngest(CLI::App& app, IngestOptions& options) {
  CLI::App& command = *app.add_subcommand("ingest", "Load a folder of documents into a knowledge collection");
  command.add_option("dir", options.folder, "Folder of .txt, .md and .jsonl files")->required();
  Flag(command, "collection", options.collection, "Default: the folder's name");
  AddClientFlags(command, options.server);
  Flag(command, "prune", options.prune, "Delete the collection's documents that the folder does not have");
  return &command;
}

CLI::App* AddArchive(CLI::App& app, const char* name, const char* help, ArchiveOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("file", options.file, "JSON Lines. Default: the standard stream");
  AddStoreFlags(command, options.store);
  return &command;
}

int Main(int argc, char** argv) {
  CLI::App app("Builds the context for an LLM agent's every model call.", "contextd");
  app.set_version_flag("--version", "contextd " CONTEXTD_VERSION);
  app.require_subcommand(1);
  ServerOptions serve_options;
  ReplayOptions replay_options;
  DoctorOptions doctor_options;
  IngestOptions ingest_options;
  ArchiveOptions archive_options;
  std::string log_level = "info";
  CLI::App* serve = AddServe(app, serve_options);
  const CLI::App* replay = AddReplay(app, replay_options);
  const CLI::App* doctor = AddDoctor(app, doctor_options);
  const CLI::App* ingest = AddIngest(app, ingest_options);
  CLI::App* exporting = AddArchive(app, "export", "Write a user, or the whole store, as JSON Lines", archive_options);
  AddArchive(app, "import", "Add an export to a store, all of it or none", archive_options);
  Flag(*exporting, "tenant", archive_options.tenant, "Only this tenant's. With --user, the default is \"default\"");
  Flag(*exporting, "user", archive_options.user, "Only this user's sessions and memories");
  Flag(*serve, "log_level", log_level, "debug logs every call")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  CLI11_PARSE(app, argc, argv);

  StartLogging(log_level);
  const absl::Status status = serve->parsed()       ? Serve(serve_options)
                              : replay->parsed()    ? Replay(replay_options)
                              : doctor->parsed()    ? Doctor(doctor_options)
                              : ingest->parsed()    ? Ingest(ingest_options)
                              : exporting->parsed() ? Export(archive_options)
                                                    : Import(archive_options);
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
