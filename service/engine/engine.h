#pragma once

#include <filesystem>
#include <memory>

#include "absl/time/clock.h"
#include "memory/background/janitor.h"
#include "service/engine/calls/calls.h"
#include "service/engine/calls/overview.h"
#include "service/engine/ledger/ledger.h"
#include "service/engine/manage/audits.h"
#include "service/engine/manage/documents.h"
#include "service/engine/manage/memories.h"
#include "service/engine/manage/sessions.h"
#include "service/engine/options.h"
#include "service/engine/proxy/exchanges.h"
#include "service/engine/turns.h"

namespace contextd {

// The whole service but for its transport. Each part's methods are the API's calls, given the caller's tenant.
class Engine {
 public:
  static absl::StatusOr<std::unique_ptr<Engine>> Create(const EngineOptions& options, Observer observer = {},
                                                        std::function<absl::Time()> clock = absl::Now);
  ~Engine();

  Turns& turns() { return turns_; }
  Sessions& sessions() { return sessions_; }
  Agents& agents() { return agents_; }
  Memories& memories() { return memories_; }
  Documents& documents() { return documents_; }
  Audits& audits() { return audits_; }
  Calls& calls() { return calls_; }
  Overview& overview() { return overview_; }
  Ledger& ledger() { return ledger_; }
  Exchanges& exchanges() { return exchanges_; }
  Store& store() { return *resources_.store; }
  ShortTerm& short_term() { return short_term_; }
  LongTerm& long_term() { return long_term_; }
  Worker& worker() { return worker_; }
  // Null without a chat server.
  ChatWorker* chat_worker() { return chat_worker_.get(); }
  const Models& models() const { return resources_.models; }

 private:
  struct Resources {
    std::unique_ptr<const Catalog> catalog;
    Agents::ById agent_files;
    Models models;
    std::unique_ptr<Store> store;
  };

  Engine(Resources resources, const EngineOptions& options, Observer observer, std::function<absl::Time()> clock);

  Resources resources_;
  ShortTerm short_term_;
  Openings openings_;
  LongTerm long_term_;
  TextSearch texts_;
  Purger purger_;
  Worker worker_;
  Janitor janitor_;
  std::unique_ptr<ChatWorker> chat_worker_;
  Agents agents_;
  Sessions sessions_;
  Memories memories_;
  Documents documents_;
  Audits audits_;
  Calls calls_;
  Overview overview_;
  Ledger ledger_;
  Turns turns_;
  Exchanges exchanges_;
};

}  // namespace contextd
