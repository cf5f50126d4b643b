#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "service/cli/archive.h"
#include "service/cli/ingest.h"
#include "service/cli/logging.h"
#include "service/cli/replay.h"
#include "service/cli/serve.h"

namespace contextd {
namespace {

std::string Variable(const std::string& name) { return "CONTEXTD_" + absl::AsciiStrToUpper(name); }

template <typename T>
CLI::Option* Flag(CLI::App& command, const std::string& name, T& value, const std::string& help) {
  return command.add_option("--" + name, value, help)->envname(Variable(name))->capture_default_str();
}

CLI::Option* Flag(CLI::App& command, const std::string& name, bool& value, const std::string& help) {
  return command.add_flag("--" + name, value, help)->envname(Variable(name));
}

void AddModelFlags(CLI::App& command, EngineOptions& options) {
  options.assets_dir = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "assets";
  Flag(command, "assets_dir", options.assets_dir, "Folder of vocabularies and the default embedding model");
  Flag(command, "embedder_dir", options.embedder_dir, "Folder of an embedding model, or \"none\" for keywords alone");
  Flag(command, "reranker_dir", options.reranker_dir, "Folder of a cross-encoder that reranks passages");
  Flag(command, "catalog_file", options.catalog_file, "YAML file of further profiles and models");
}

CLI::App* AddServe(CLI::App& app, ServerOptions& options) {
  CLI::App& command = *app.add_subcommand("serve", "Run the gRPC server");
  Flag(command, "listen", options.listen, "HOST:PORT for gRPC");
  Flag(command, "metrics_listen", options.metrics_listen, "HOST:PORT for Prometheus");
  Flag(command, "data_dir", options.engine.data_dir, "Folder of the SQLite store; created if missing");
  Flag(command, "agents_dir", options.engine.agents_dir, "Folder of agents as YAML or JSON files");
  Flag(command, "cache_mb", options.engine.cache_mb, "Memory for cached sessions, indexes and agents")
      ->check(CLI::Range(0, 1 << 20));
  Flag(command, "max_request_mb", options.max_request_mb, "Largest request accepted")->check(CLI::Range(1, 1024));
  Flag(command, "allow_unauthenticated", options.allow_unauthenticated,
       "Allow --listen beyond loopback, open to any caller");
  AddModelFlags(command, options.engine);
  return &command;
}

CLI::App* AddReplay(CLI::App& app, ReplayOptions& options) {
  CLI::App& command =
      *app.add_subcommand("replay", "Send a recorded transcript through a server and print its token ledger");
  command.add_option("file", options.file, "OpenAI chat messages: a JSON array, a request body, or JSON Lines")
      ->required();
  Flag(command, "agent", options.agent_file, "Agent file. The transcript supplies a prompt or tools that it lacks");
  Flag(command, "profile", options.profile, "Replaces the agent's profile");
  Flag(command, "history", options.history, "Replaces the agent's history budget, in tokens")
      ->check(CLI::NonNegativeNumber);
  Flag(command, "model", options.model, "Default: the transcript's, or gpt-4o");
  Flag(command, "server", options.server, "HOST:PORT of a running server. Default: a temporary one");
  Flag(command, "json", options.json, "Print JSON");
  AddModelFlags(command, options.engine);
  return &command;
}

CLI::App* AddIngest(CLI::App& app, IngestOptions& options) {
  CLI::App& command = *app.add_subcommand("ingest", "Load a folder of documents into a knowledge collection");
  command.add_option("dir", options.folder, "Folder of .txt, .md and .jsonl files")->required();
  Flag(command, "collection", options.collection, "Default: the folder's name");
  Flag(command, "server", options.server, "HOST:PORT of a running server");
  Flag(command, "prune", options.prune, "Delete the collection's documents that the folder does not have");
  return &command;
}

CLI::App* AddArchive(CLI::App& app, const char* name, const char* help, ArchiveOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("file", options.file, "JSON Lines. Default: the standard stream");
  Flag(command, "data_dir", options.data_dir, "Folder of the SQLite store");
  return &command;
}

int Main(int argc, char** argv) {
  CLI::App app("Builds the context for an LLM agent's every model call.", "contextd");
  app.set_version_flag("--version", "contextd " CONTEXTD_VERSION);
  app.require_subcommand(1);
  ServerOptions serve_options;
  ReplayOptions replay_options;
  IngestOptions ingest_options;
  ArchiveOptions archive_options;
  std::string log_level = "info";
  CLI::App* serve = AddServe(app, serve_options);
  const CLI::App* replay = AddReplay(app, replay_options);
  const CLI::App* ingest = AddIngest(app, ingest_options);
  CLI::App* exporting = AddArchive(app, "export", "Write a user, or the whole store, as JSON Lines", archive_options);
  AddArchive(app, "import", "Add an export to a store, all of it or none", archive_options);
  Flag(*exporting, "user", archive_options.user, "Only this user's sessions and memories");
  Flag(*serve, "log_level", log_level, "debug logs every call")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  CLI11_PARSE(app, argc, argv);

  StartLogging(log_level);
  const absl::Status status = serve->parsed()       ? Serve(serve_options)
                              : replay->parsed()    ? Replay(replay_options)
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
