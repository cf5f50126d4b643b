#pragma once

#include <string>

#include "contextd/v1/assemble.pb.h"
#include "service/formats/model.h"
#include "service/formats/params.h"

// What a provider bills for the parts of a request. The overheads are in the model table.
namespace contextd {

// A result is billed under its tool's name, which must be its `name`.
int MessageTokens(const v1::Message& message, const Model& model);
// All of that but its TextTokens.
int TokensBesideText(const v1::Message& message, const Model& model);

// Whether MessageTokens follows a published rule for this message, given the model's own tokenizer.
bool IsCountedExactly(const v1::Message& message);

// OpenAI bills a tool as a TypeScript-like declaration, and others as its JSON.
int ToolTokens(const v1::Tool& tool, const Model& model);

// Billed once when any tool is offered.
int ToolsOverhead(bool has_system, const Model& model);

// What a request's parameters and its reply's schema add.
int OptionTokens(const Params& params, const std::string& schema, const Model& model);

}  // namespace contextd
