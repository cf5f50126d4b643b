#include "service/assembly/pack.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "retrieval/text/blocks.h"
#include "service/assembly/budget.h"
#include "service/assembly/slots/output.h"
#include "service/assembly/slots/system_slot.h"
#include "service/formats/fit.h"
#include "service/formats/format.h"
#include "service/formats/schema.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// Estimates of an answer's length are rough, and a reply that is cut off loses every answer in it.
constexpr double kOutputShare = 0.6;
constexpr int kUsualAnswer = 100;
constexpr int kMostTasks = 1000;
constexpr int64_t kMostTokensWritten = 8'000'000;

struct Item {
  std::string id;
  std::string line;
  int input = 0;
  int output = 0;
};

struct Bin {
  std::vector<size_t> items;
  int input = 0;
  int output = 0;
};

absl::StatusOr<std::vector<Item>> ReadTasks(const v1::PackTasksRequest& request, const TokenCounter& counter) {
  if (request.tasks().empty()) return Invalid("tasks: there are none");
  if (request.tasks_size() > kMostTasks) return Invalid("tasks: more than ", Grouped(kMostTasks));
  const int empty_block = counter.Count(Block(Label::kTask, ""));
  absl::flat_hash_set<std::string> ids;
  std::vector<Item> items;
  for (const v1::Task& task : request.tasks()) {
    const std::string path = absl::StrCat("tasks[", items.size(), "]");
    RETURN_IF_ERROR(CheckFigures(task, path));
    if (IsBlank(task.text())) return Invalid(path, ".text: is required");
    Item item{.id = task.id().empty() ? absl::StrCat(items.size() + 1) : task.id()};
    if (!ids.insert(item.id).second) return Invalid(path, ".id: ", Quoted(item.id), " is used twice");
    item.line = Json::Object().Add("id", Json::String(item.id)).Add("task", Json::String(task.text())).Dump();
    item.input = counter.Count(Block(Label::kTask, item.line)) - empty_block + 2;
    item.output = (task.output_tokens() > 0 ? task.output_tokens() : kUsualAnswer) +
                  counter.Count(absl::StrCat(R"({"id":)", Quoted(item.id), R"(,"answer":""},)"));
    items.push_back(std::move(item));
  }
  return items;
}

// Points a schema's references to itself at where AnswersSchema puts it.
void Rebase(Json& schema) {
  if (schema.key == "$ref" && absl::StartsWith(schema.text, "#") && !absl::StartsWith(schema.text, "#/$defs/") &&
      !absl::StartsWith(schema.text, "#/definitions/"))
    schema.text.insert(1, "/properties/answers/items/properties/answer");
  for (Json& item : schema.items) Rebase(item);
}

// The same for every pack, since a schema is part of the cached prefix.
Json AnswersSchema(Json answer) {
  Rebase(answer);
  Json text = Json::Object();
  text.Add("type", Json::String("string"));
  const std::array definitions = {answer["$defs"], answer["definitions"]};
  for (const Json& moved : definitions) answer.Remove(moved.key);
  Json list = Json::Object();
  list.Add("type", Json::String("array"))
      .Add("items", ObjectSchema(Json::Object().Add("id", text).Add("answer", answer.is_null() ? text : answer)));
  Json schema = ObjectSchema(Json::Object().Add("answers", std::move(list)));
  for (const Json& moved : definitions) {  // References start from the top.
    if (!moved.is_null()) schema.items.push_back(moved);
  }
  return schema;
}

std::string Instruction(const v1::PackTasksRequest& request, const Json& schema, const Model& model) {
  const bool chinese = HasHan(request.instruction().empty() ? request.tasks(0).text() : request.instruction());
  return Block(Label::kInstruction,
               absl::StrCat(request.instruction(), request.instruction().empty() ? "" : "\n",
                            chinese ? "以上任务互不相关，请逐一完成，每个回答都带上任务的 id。"
                                    : "The tasks above are independent. Answer every one, each under its id.",
                            HasFieldFor(schema, model) ? "" : "\n" + SchemaInstruction(schema, chinese)));
}

// First fit, largest first.
std::vector<Bin> Fill(const std::vector<Item>& items, int input_room, int output_room) {
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t at) {
    return std::max(1.0 * items[at].input / input_room, 1.0 * items[at].output / std::max(output_room, 1));
  });
  std::vector<Bin> bins;
  for (const size_t at : order) {
    const Item& item = items[at];
    const auto fits = std::ranges::find_if(bins, [&](const Bin& bin) {
      return bin.input + item.input <= input_room && bin.output + item.output <= output_room;
    });
    Bin& bin = fits == bins.end() ? bins.emplace_back() : *fits;
    bin.items.insert(std::ranges::upper_bound(bin.items, at), at);
    bin.input += item.input;
    bin.output += item.output;
  }
  std::ranges::sort(bins, {}, [](const Bin& bin) { return bin.items.front(); });
  return bins;
}

}  // namespace

absl::StatusOr<v1::PackTasksResponse> PackTasks(const v1::PackTasksRequest& request, const Agent& agent,
                                                absl::string_view background, const Params& params,
                                                const Model& model) {
  if (params.shapes_reply)
    return Invalid("params_json: contextd sets the reply's format; use the agent's output.schema_json");
  if (params.needs_a_tool) return Invalid("params_json.tool_choice: packed tasks are offered no tools");
  ASSIGN_OR_RETURN(const std::vector<Item> items, ReadTasks(request, model.counter));
  ASSIGN_OR_RETURN(const Output output, PlanOutput(agent, {}, params, model, ""));
  const SystemSlot system = BuildSystemSlot(agent, background, output.standing, {}, model);
  ASSIGN_OR_RETURN(const Budget budget, Budget::Create(agent, model, params, output.reserve, system.tokens));
  const int limit = params.output_limit > 0 ? params.output_limit : budget.output_limit();

  const Json schema = AnswersSchema(output.schema);
  const std::string instruction = Instruction(request, schema, model);
  const bool native = HasFieldFor(schema, model);
  const int fixed = system.tokens + OptionTokens(params, native ? schema.Dump() : "", model);
  const auto ask = [&](absl::string_view lines) {
    return RenderedMessage::Text(v1::ROLE_USER, absl::StrCat(Block(Label::kTask, lines), "\n", instruction), model);
  };
  const int input_room = budget.allowance().max_input() - fixed - ask("").tokens;
  const int envelope = model.counter.Count(R"({"answers":[]})");
  // A limit of the caller's own includes its thinking.
  const int thinking = params.output_limit > 0 ? params.thinking_tokens : budget.thinking_room();
  const int output_room = static_cast<int>((limit - thinking) * kOutputShare) - envelope;

  v1::PackTasksResponse reply;
  const int alone = system.tokens + RenderedMessage::Text(v1::ROLE_USER, request.instruction(), model).tokens;
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].input > input_room) {
      return absl::FailedPreconditionError(
          absl::StrCat("tasks[", i, "] (", Grouped(items[i].input), " tokens) and the system prompt exceed max_input (",
                       Grouped(budget.allowance().max_input()), "); shorten them or raise budget.max_input"));
    }
    if (items[i].output + envelope > limit) {
      return absl::FailedPreconditionError(absl::StrCat("tasks[", i, "] needs ", Grouped(items[i].output + envelope),
                                                        " tokens of output and the limit is ", Grouped(limit),
                                                        "; raise budget.output"));
    }
    if (items[i].output > output_room) {
      v1::Warning& warning = *reply.add_warnings();
      warning.set_code(v1::WARNING_CODE_SLOT_OVERRUN);
      warning.set_message(absl::StrCat("tasks[", i, "] needs over 60% of the output limit, and is sent alone"));
    }
    reply.set_separate_input_tokens(reply.separate_input_tokens() + alone +
                                    model.counter.Count(request.tasks(static_cast<int>(i)).text()));
  }

  const std::vector<Bin> bins = Fill(items, input_room, output_room);
  if (std::ssize(bins) * (budget.allowance().max_input() - input_room) > kMostTokensWritten)
    return Invalid("tasks: they need ", Grouped(std::ssize(bins)), " requests of this size; send fewer at a time");
  for (const Bin& bin : bins) {
    v1::Pack& pack = *reply.add_packs();
    std::vector<absl::string_view> lines;
    for (const size_t at : bin.items) {
      pack.add_task_ids(items[at].id);
      lines.push_back(items[at].line);
    }
    const RenderedMessage asked = ask(absl::StrJoin(lines, "\n"));
    pack.set_input_tokens(fixed + asked.tokens);
    pack.set_expected_output_tokens(envelope + bin.output);
    Prompt prompt{.output_tokens = limit, .schema = schema};
    for (const RenderedMessage& rendered : system.messages) prompt.messages.push_back(rendered.message.get());
    if (model.takes_marks() && !system.messages.empty()) prompt.marks = {0};
    prompt.marks_shared = system.split;
    prompt.messages.push_back(asked.message.get());
    if (request.format() == v1::FORMAT_UNSPECIFIED) {
      for (const v1::Message* message : prompt.messages) *pack.add_messages() = *message;
      pack.set_output_schema_json(schema.Dump());
    } else {
      ASSIGN_OR_RETURN(PiecedBody body, WriteRequest(prompt, model, params));
      pack.set_request_json(std::move(body.text));
    }
  }
  return reply;
}

}  // namespace contextd
