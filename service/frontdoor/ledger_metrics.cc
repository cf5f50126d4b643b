#include "service/frontdoor/ledger_metrics.h"

#include <prometheus/counter.h>

#include <map>

#include "service/engine/ledger/account.h"

namespace contextd {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;

// A bill may be lower than its estimate, and a counter cannot fall. So it stands still until the sum has caught up.
class Sum {
 public:
  explicit Sum(prometheus::Counter& counter) : counter_(counter) {}

  void Add(double amount) {
    owed_ -= amount;
    if (owed_ < 0) counter_.Increment(-std::exchange(owed_, 0));
  }
  void Add(int64_t amount) { Add(static_cast<double>(amount)); }

 private:
  prometheus::Counter& counter_;
  double owed_ = 0;
};

class Families {
 public:
  explicit Families(prometheus::Registry& registry) : registry_(registry) {}

  void Booked(const prometheus::Labels& agent, const v1::Savings& savings) {
    const absl::MutexLock lock(&mutex_);
    Series& series = SeriesOf(agent);
    const int64_t tokens = savings.shadow() ? savings.tokens_without() : savings.tokens();
    series.tokens.Add(tokens);
    series.tokens_without.Add(savings.tokens_without());
    series.saved.Add(savings.tokens_without() - tokens);
    series.dollars.Add(Dollars(savings.shadow() ? savings.cost_without() : savings.cost(), savings));
    series.dollars_without.Add(Dollars(savings.cost_without(), savings));
    series.calls.Add(savings.calls());
    series.billed.Add(savings.billed_calls());
    series.unpriced.Add(savings.has_input_price() ? 0 : savings.calls());
  }

 private:
  struct Series {
    Sum tokens, tokens_without, saved, dollars, dollars_without, calls, billed, unpriced;
  };

  Series& SeriesOf(const prometheus::Labels& agent) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (const auto known = series_.find(agent); known != series_.end()) return known->second;
    const auto sum = [&](const char* name, const char* help) {
      Counters& family = prometheus::BuildCounter().Name(name).Help(help).Register(registry_);
      return Sum(family.Add(agent));
    };
    Series series{sum("contextd_sent_tokens_total", "Input tokens with contextd: as billed, or else as estimated."),
                  sum("contextd_full_history_tokens_total", "Input tokens without contextd."),
                  sum("contextd_saved_tokens_total", "The difference. It stands still until a loss is made up."),
                  sum("contextd_input_dollars_total", "US dollars of input with contextd."),
                  sum("contextd_input_dollars_without_total", "US dollars of input without contextd."),
                  sum("contextd_ledger_calls_total", "Calls in the ledger."),
                  sum("contextd_ledger_billed_calls_total", "Those whose usage was reported."),
                  sum("contextd_ledger_unpriced_calls_total", "Those to a model without a price.")};
    return series_.emplace(agent, series).first->second;
  }

  prometheus::Registry& registry_;
  absl::Mutex mutex_;
  std::map<prometheus::Labels, Series> series_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::function<void(const prometheus::Labels& agent, const v1::Savings&)> ObserveLedger(prometheus::Registry& registry) {
  return std::bind_front(&Families::Booked, std::make_shared<Families>(registry));
}

}  // namespace contextd
