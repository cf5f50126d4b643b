#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "service/rpc/client.h"
#include "service/rpc/server.h"

namespace contextd {

// Where `contextd run` keeps its private store: under XDG_STATE_HOME, or ~/.local/state.
std::filesystem::path StateFolder();

// A command's way to what this user has: a running server, or one inside this process on the private store.
class Local {
 public:
  // The server that `options` names. If it names none, the one at the usual address or, failing that, the private
  // store.
  static absl::StatusOr<std::unique_ptr<Local>> Open(const ClientOptions& options);
  // The same, but the private store comes first if the last run used it.
  static absl::StatusOr<std::unique_ptr<Local>> OpenLast(const ClientOptions& options);
  // Several processes may have the store open. Only `options.http` can be reached from outside this one.
  static absl::StatusOr<std::unique_ptr<Local>> OpenPrivate(ServerOptions options);

  // For OpenLast.
  static void NoteLastRun(bool was_private);

  const Client& client() const { return *client_; }
  bool is_private() const { return server_ != nullptr; }

 private:
  std::unique_ptr<Server> server_;
  std::unique_ptr<Client> client_;
};

struct LastSession {
  std::string user;
  std::string session;
};

// The newest that has made calls. Of one run's sessions, the largest counts.
absl::StatusOr<LastSession> FindLastSession(const Client& client);

// The inspector's address for it.
std::string SessionUrl(const std::string& http_url, const std::string& user, const std::string& session);

}  // namespace contextd
