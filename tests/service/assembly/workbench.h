#pragma once

#include <gmock/gmock.h>

#include "contextd/v1/session.pb.h"
#include "memory/session/message.h"
#include "service/agent/catalog.h"
#include "service/assembly/assemble.h"

namespace contextd::test {

const Catalog& TheCatalog();
// `fields` are those of a v1::Agent, in text format.
std::shared_ptr<const Agent> AgentWith(const std::string& fields);

// A session in memory, assembled with no store, model or server.
class Workbench {
 public:
  explicit Workbench(const std::string& agent_fields, const std::string& model_name = "gpt-4o",
                     v1::Format format = v1::FORMAT_OPENAI_CHAT);

  void Append(v1::Message message);
  void Say(v1::Role role, const std::string& text);
  // An assistant message with one call, and its result.
  void UseTool(const std::string& name, const std::string& arguments, const std::string& result);
  v1::AssembleContextResponse Assemble();
  // The <summary> block.
  std::string Summary() const;
  // The same after FoldSession, with a history slot of this size.
  std::string FoldAll(int slot = 4000);
  v1::GetSessionResponse Described() const;

  const std::shared_ptr<const Agent> agent;
  const Model model;
  Params params;
  Session session;
  // The time of the next message.
  int64_t seconds = 1'700'000'000;
};

bool Folded(const v1::AssembleContextResponse& reply);
// The contents of an OpenAI chat request's messages.
std::string TextOfRequest(const v1::AssembleContextResponse& reply);
int Tokens(const v1::AssembleContextResponse& reply, v1::Slot slot);

}  // namespace contextd::test
