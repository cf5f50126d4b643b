#include "service/assembly/slots/output.h"

#include <algorithm>

#include "base/unicode.h"
#include "service/agent/agent.h"
#include "service/agent/output_options.h"
#include "service/formats/fit.h"

namespace contextd {
namespace {

constexpr int kStreamedTokens = 600;

const char* Brevity(bool chinese) {
  return chinese ? "回答要简洁：直接给出答案，不要寒暄，不要复述问题。"
                 : "Be brief: give the answer first, with no preamble and no restating of the question.";
}

std::string WrapUp(int tokens, bool chinese) {
  return chinese
             ? absl::StrCat("请从中断处接着写，不要重复，在 ", tokens, " 个 token 内收尾。")
             : absl::StrCat("Go on from where you stopped, without repeating, and finish within ", tokens, " tokens.");
}

std::optional<int> ReserveOf(const v1::OutputOptions& options, const v1::OutputReserves& reserves) {
  const v1::SoftLimit& limit = options.soft_limit();
  if (limit.hard_tokens() > 0) return limit.hard_tokens();
  if (options.kind() == v1::TASK_KIND_SHORT_ANSWER) return reserves.short_answer();
  if (options.kind() == v1::TASK_KIND_STRUCTURED) return reserves.structured();
  if (options.kind() == v1::TASK_KIND_LONG_FORM) return reserves.long_form();
  if (!options.has_soft_limit()) return std::nullopt;
  return std::max(
      {kStreamedTokens, limit.soft_tokens() + (limit.soft_tokens() / 5), limit.soft_tokens() + limit.finish_tokens()});
}

// `hard` is what the request will say. Figures that do not fit under it take their defaults.
v1::SoftLimit Complete(v1::SoftLimit limit, int hard, bool chinese) {
  limit.set_hard_tokens(hard);
  if (limit.soft_tokens() == 0 || limit.soft_tokens() >= hard) limit.set_soft_tokens(hard - std::max(hard / 6, 1));
  const int gap = hard - limit.soft_tokens();
  if (limit.finish_tokens() == 0 || limit.finish_tokens() > gap) limit.set_finish_tokens(std::max(gap / 2, 1));
  if (limit.message().empty()) limit.set_message(WrapUp(limit.finish_tokens(), chinese));
  return limit;
}

}  // namespace

std::string SchemaInstruction(const Json& schema, bool chinese) {
  return absl::StrCat(chinese ? "只回复一个符合以下 JSON Schema 的 JSON 对象："
                              : "Reply with only a JSON object that follows this JSON Schema: ",
                      schema.Dump());
}

absl::StatusOr<Output> PlanOutput(const Agent& agent, const v1::OutputOptions& asked, const Params& params,
                                  const Model& model, absl::string_view request) {
  RETURN_IF_ERROR(CheckOutput(asked, "output"));
  const v1::Agent& definition = agent.definition();
  Output output{.options = definition.output()};
  v1::OutputOptions& options = output.options;
  const bool asks_shape = asked.has_schema_json() || !asked.choices().empty();
  if (asks_shape && params.shapes_reply)
    return Invalid("output: params_json sets the reply's format too; set only one");
  if (asks_shape || params.shapes_reply) {
    options.clear_schema_json();
    options.clear_choices();
  }
  if (asked.has_soft_limit()) options.clear_soft_limit();
  options.MergeFrom(asked);

  const bool chinese = HasHan(request);
  ASSIGN_OR_RETURN(output.schema, SchemaOf(options));
  if (!output.schema.is_null() && !HasFieldFor(output.schema, model))
    output.instruction = SchemaInstruction(output.schema, chinese);
  if (options.brief() && definition.output().brief()) {
    output.standing = Brevity(HasHan(definition.system()));
  } else if (options.brief()) {
    absl::StrAppend(&output.instruction, output.instruction.empty() ? "" : "\n", Brevity(chinese));
  }

  output.reserve = ReserveOf(options, agent.settings().output_reserves());
  if (!output.reserve) return output;
  const int cap = definition.budget().has_output() ? definition.budget().output() : model.facts->max_output();
  const int reserve = output.reserve.emplace(std::min({*output.reserve, cap, model.facts->max_output()}));
  if (const int hard = params.output_limit > 0 ? params.output_limit : reserve; options.has_soft_limit() && hard > 0)
    output.soft_limit = Complete(options.soft_limit(), hard, chinese);
  return output;
}

}  // namespace contextd
