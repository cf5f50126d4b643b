#include "service/cli/flags.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "service/cli/bundle.h"

namespace contextd {
namespace {

// The key itself has no flag, since any process can read a command line.
void AddServerFlags(CLI::App& command, const std::string& name, const std::string& what, ModelServerOptions& options) {
  Flag(command, name + "_url", options.url, "Base URL of " + what);
  Flag(command, name + "_model", options.model, "The model to ask it for");
  Flag(command, name + "_key_file", options.key_file,
       "File of its API key. Default: the key in " + Variable(name + "_key"));
  Flag(command, name + "_wait_ms", options.wait_ms, "The longest that one call waits for it")
      ->check(CLI::Range(1, 600'000));
  if (const char* key = std::getenv(Variable(name + "_key").c_str())) options.key = key;
}

}  // namespace

std::string Variable(const std::string& name) { return "CONTEXTD_" + absl::AsciiStrToUpper(name); }

CLI::Option* Flag(CLI::App& command, const std::string& name, bool& value, const std::string& help) {
  return command.add_flag("--" + name, value, help)->envname(Variable(name));
}

void Repeatable(CLI::App& command, const std::string& name, std::vector<std::string>& values, const std::string& help) {
  command.add_option("--" + name, values, help)->envname(Variable(name))->allow_extra_args(false);
}

void AddEngineFlags(CLI::App& command, EngineOptions& options) {
  options.assets_dir = DefaultAssets();
  Flag(command, "assets_dir", options.assets_dir, "Folder of vocabularies and the default embedding model");
  Flag(command, "embedder_dir", options.embedder_dir, "Folder of an embedding model, or \"none\" for keywords alone");
  Flag(command, "reranker_dir", options.reranker_dir, "Folder of a cross-encoder that reranks passages");
  Flag(command, "agents_dir", options.agents_dir, "Folder of agents as YAML or JSON files");
  Flag(command, "catalog_file", options.catalog_file, "YAML file of further profiles and models");
  AddServerFlags(command, "chat", "an OpenAI-compatible chat server, for summaries", options.chat);
  Flag(command, "chat_window", options.chat_window, "Its window in tokens. Default: by its model, or 8192")
      ->check(CLI::Range(1024, 10'000'000));
  AddServerFlags(command, "embeddings", "an OpenAI-compatible embeddings server", options.embeddings);
  AddServerFlags(command, "rerank", "a rerank server", options.rerank);
  Flag(command, "rerank_shape", options.rerank_shape, "Of its requests")->check(CLI::IsMember({"cohere", "tei"}));
}

void AddStoreFlags(CLI::App& command, StoreOptions& options) {
  Flag(command, "data_dir", options.data_dir, "Folder of the SQLite store");
  Flag(command, "store", options.url, "postgresql://USER:PASSWORD@HOST/DATABASE, in place of SQLite");
}

void AddClientFlags(CLI::App& command, ClientOptions& options, const char* otherwise) {
  Flag(command, "server", options.address,
       std::string("HOST:PORT of a running server. ") + (options.address.empty() ? otherwise : ""));
  Flag(command, "api_key", options.api_key, "Prefer the variable: any process can read a command line");
  Flag(command, "ca_file", options.ca_file, "For TLS: the authority that signed the server's certificate");
  Flag(command, "cert_file", options.cert_file, "For mutual TLS: this client's certificate");
  Flag(command, "key_file", options.key_file, "And its key");
}

}  // namespace contextd
