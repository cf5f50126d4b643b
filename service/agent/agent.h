#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "contextd/v1/audit.pb.h"
#include "memory/summary/quote/tool_use.h"
#include "service/agent/catalog.h"
#include "service/agent/guidance.h"
#include "service/agent/input.h"

namespace contextd {

// A v1::Agent, checked and laid over its profile. Thread-safe.
class Agent {
 public:
  static absl::StatusOr<std::shared_ptr<const Agent>> Compile(const v1::Agent& definition, const Catalog& catalog);

  // The agent as the caller wrote it.
  const v1::Agent& definition() const { return definition_; }
  // Its profile with its own settings laid over, so that every field with a default is set.
  const v1::Profile& settings() const { return settings_; }
  // A fingerprint of what shapes its tools and messages. The system prompt and the budget are compared apart.
  uint64_t fingerprint() const { return fingerprint_; }

  // Sorted by name, built-in ones included.
  const std::vector<v1::Tool>& tools() const { return tools_; }
  // Positions in tools(), in the order that they are offered. That is the caller's under an automatic profile.
  const std::vector<size_t>& offer_order() const { return offer_order_; }
  // Whether the model can fetch a message by its number.
  bool names_originals() const;
  // Whether only the window limits its history, so that a fold keeps whatever was given.
  bool keeps_given() const;
  const DeclaredTools& declared_tools() const { return declared_tools_; }
  const std::map<std::string, v1::BuiltInTool>& built_in() const { return built_in_; }
  // Unspecified for any other name.
  v1::BuiltInTool FindBuiltIn(absl::string_view name) const;
  // A position in tools().
  std::optional<size_t> FindTool(absl::string_view name) const;
  // By the name that it goes under, too. See SentName.
  std::optional<size_t> FindSentTool(absl::string_view name) const;
  // The tokens that each tool takes, in the order of tools().
  const std::vector<int>& ToolSizes(const Model& model) const;
  std::shared_ptr<TextIndex> router() const;
  const Triggers& tool_triggers() const { return tool_triggers_; }

  const Guidance& guidance() const { return guidance_; }
  const InputShaper& input() const { return input_; }
  // What `find` returns. The newest answer is remembered under its key, which must not be 0.
  std::vector<v1::Finding> RememberedFindings(uint64_t key, absl::FunctionRef<std::vector<v1::Finding>()> find) const;

  // The tool's options, with `verbatim` always set.
  v1::ToolOptions OptionsFor(const std::string& tool) const;

 private:
  absl::Status AddBuiltInTools();
  absl::Status CompileTools();
  uint64_t ShapeFingerprint() const;

  v1::Agent definition_;
  v1::Profile settings_;
  uint64_t fingerprint_ = 0;
  std::vector<v1::Tool> tools_;
  std::vector<size_t> offer_order_;
  DeclaredTools declared_tools_;
  Triggers tool_triggers_;
  Guidance guidance_;
  InputShaper input_;
  std::map<std::string, v1::BuiltInTool> built_in_;

  // Worked out on first use.
  mutable absl::Mutex mutex_;
  mutable std::map<std::pair<const v1::Model*, v1::Format>, std::vector<int>> tool_sizes_ ABSL_GUARDED_BY(mutex_);
  mutable std::shared_ptr<TextIndex> router_ ABSL_GUARDED_BY(mutex_);
  mutable std::pair<uint64_t, std::vector<v1::Finding>> findings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
