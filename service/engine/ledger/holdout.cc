#include "service/engine/ledger/holdout.h"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace contextd {
namespace {

constexpr int kLeastSessions = 20;
constexpr double kUpperTail = 0.975;

using Totals = v1::CallTotals;
// A session's part of a rate: so much, in so many.
using Part = std::pair<double, double>;

struct Measure {
  const char* name;
  Part (*of)(const Totals&);
};

// Where some calls had no bill, the rest stand for them.
double Billed(double sum, const Totals& totals) {
  return sum * static_cast<double>(totals.calls()) / static_cast<double>(std::max<int64_t>(totals.billed_calls(), 1));
}

constexpr auto kMeasures = std::to_array<Measure>({
    {"US dollars a turn",
     [](const Totals& t) { return t.billed_dollars() > 0 ? Part(Billed(t.billed_dollars(), t), t.turns()) : Part(); }},
    {"calls a turn", [](const Totals& t) { return Part(t.calls(), t.turns()); }},
    {"output tokens a turn",
     [](const Totals& t) {
       return t.billed_calls() > 0 ? Part(Billed(static_cast<double>(t.output_tokens()), t), t.turns()) : Part();
     }},
    {"failed share of tool results", [](const Totals& t) { return Part(t.failed_results(), t.results()); }},
    {"repeated share of tool results", [](const Totals& t) { return Part(t.repeated_results(), t.results()); }},
    {"completed share of outcomes", [](const Totals& t) { return Part(t.completed(), t.outcomes()); }},
});

struct Rate {
  double value = 0;
  // Of its logarithm.
  double variance = 0;
  // The sessions that it rests on.
  double sessions = 0;
  // Of the variance itself, which is large where a few sessions make most of it.
  double doubt = 0;
};

// A few long sessions make most of a bill, so the variance comes from leaving each out in turn, on a scale of ratios.
Rate RateOf(absl::Span<const Totals> group, const Measure& measure) {
  std::vector<Part> parts;
  Part sum;
  Rate rate;
  for (const Totals& totals : group) {
    const Part part = measure.of(totals);
    if (part == Part()) continue;
    parts.push_back(part);
    sum = {sum.first + part.first, sum.second + part.second};
    rate.sessions += part.first > 0 && part.second > 0 ? 1 : 0;
  }
  if (sum.second > 0) rate.value = sum.first / sum.second;
  if (rate.sessions < kLeastSessions) return rate;
  for (const auto& [much, many] : parts) {
    const double pull = std::pow(std::log((sum.first - much) / (sum.second - many) / rate.value), 2);
    rate.variance += pull;
    rate.doubt += pull * pull;
  }
  return rate;
}

v1::Comparison Compare(const Rate& edited, const Rate& held_out) {
  v1::Comparison comparison;
  comparison.set_edited(edited.value);
  comparison.set_held_out(held_out.value);
  comparison.set_verdict(v1::VERDICT_TOO_LITTLE);
  if (std::min(edited.sessions, held_out.sessions) < kLeastSessions) return comparison;
  const double ratio = edited.value / held_out.value;
  const double variance = edited.variance + held_out.variance;
  // Satterthwaite's degrees of freedom.
  const double freedom = variance > 0 ? variance * variance / (edited.doubt + held_out.doubt) : 1;
  const double spread = std::exp(quantile(boost::math::students_t(freedom), kUpperTail) * std::sqrt(variance));
  comparison.set_change(ratio - 1);
  comparison.set_low((ratio / spread) - 1);
  comparison.set_high((ratio * spread) - 1);
  // Sums of the same figures differ in their last digits.
  constexpr double kRounding = 1e-9;
  comparison.set_verdict(comparison.high() < -kRounding ? v1::VERDICT_LOWER
                         : comparison.low() > kRounding ? v1::VERDICT_HIGHER
                                                        : v1::VERDICT_UNCLEAR);
  return comparison;
}

}  // namespace

v1::Holdout CompareGroups(absl::Span<const Totals> edited, absl::Span<const Totals> held_out) {
  v1::Holdout holdout;
  holdout.set_edited_sessions(static_cast<int>(edited.size()));
  holdout.set_held_out_sessions(static_cast<int>(held_out.size()));
  for (const Measure& measure : kMeasures)
    (*holdout.add_comparisons() = Compare(RateOf(edited, measure), RateOf(held_out, measure)))
        .set_measure(measure.name);
  return holdout;
}

void AddTotals(const Totals& more, int times, Totals& sum) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& fields = *Totals::GetReflection();
  for (int i = 0; i < Totals::descriptor()->field_count(); ++i) {
    const FieldDescriptor* field = Totals::descriptor()->field(i);
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64)
      fields.SetInt64(&sum, field, fields.GetInt64(sum, field) + (times * fields.GetInt64(more, field)));
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE)
      fields.SetDouble(&sum, field, fields.GetDouble(sum, field) + (times * fields.GetDouble(more, field)));
  }
}

}  // namespace contextd
