#include "service/assembly/fold/fold.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/excerpts.h"
#include "service/assembly/fold/checkpoint_builder.h"
#include "service/formats/blocks.h"

namespace contextd {
namespace {

// Shares of the history slot that a fold leaves in use. Lower means rarer folds and more cache hits, but less kept word
// for word. Only the newest exchange, people's words and records may take it past the most.
constexpr double kLeastKept = 0.5;
constexpr double kMostKept = 0.6;
// What is worth keeping does not shrink with the slot, so these may take so many tokens more, up to such a share.
constexpr int kExtraForWords = 520;
constexpr double kMostForWords = 0.85;
constexpr int kExtraForRecords = 400;
constexpr double kMostForRecords = 0.62;
// Where the whole request is too short for the provider to cache, folding often costs nothing.
constexpr double kKeptUncached = 0.95;
// Between the least and the most, a fold makes room for this many calls.
constexpr double kCallsPerEpoch = 16;
// Of what is kept: the share for tool exchanges that stay whole.
constexpr double kWhole = 0.8;
// Of the slot: the share for the digest, even at the expense of the newest exchange.
constexpr double kDigestReserve = 0.25;

// Of what is kept beside the newest exchange, where there is file text: the share for the record's lines beyond the
// vital ones, and that for whole exchanges.
constexpr double kOrdinaryLines = 0.06;
constexpr double kWholeBesideFiles = 0.1;
// In these, a long message is shortened rather than folded.
constexpr int kRecentTurns = 3;
// A message cut below this says too little to be worth keeping.
constexpr int kLeastLimit = 32;
// For the user message that must open a request which has no digest.
constexpr int kOpenerTokens = 16;
// Of FoldRoom::most: the share for what outlasts a fold.
constexpr double kMostStanding = 0.5;
// See FoldWhatIsDropped.
constexpr int kMostDropped = 20'000;

int Share(int tokens, double share) { return static_cast<int>(tokens * share); }

bool IsPlainText(const v1::Message& message) {
  return message.role() != v1::ROLE_TOOL && !IsFromHarness(message) && message.tool_calls().empty() &&
         std::ranges::all_of(message.parts(),
                             [](const v1::Part& part) { return part.has_text() && !part.has_extra(); });
}

double KeptShare(const std::vector<WindowMessage>& window, const FoldRoom& room, const Model& model) {
  if (room.prefix + room.limit < model.facts->min_cached_tokens()) return kKeptUncached;
  double tokens = 0;
  int calls = 1;
  for (const WindowMessage& item : window) {
    tokens += item.entry->tokens();
    calls += item.message().role() == v1::ROLE_ASSISTANT ? 1 : 0;
  }
  return std::clamp(1 - (kCallsPerEpoch * tokens / calls / std::max(room.limit, 1)), kLeastKept, kMostKept);
}

// Which messages of a unit have their bulk replaced by markers. The arguments are in its first message.
enum class Mask : uint8_t { kNothing, kArgumentsOnly, kEverything };

// Works back from the newest unit, deciding how each is sent, until no more fit.
class Folder {
 public:
  Folder(const Session& session, const FoldRoom& room, const AssemblyInput& input, Meanings meanings)
      : window_(session.history.window),
        options_(input.agent.settings().history()),
        model_(input.model),
        live_sequence_(LiveSequence(session)),
        keeps_given_(input.agent.keeps_given()),
        builder_(session, live_sequence_,
                 {room.slot(), options_, model_, Share(room.most, kMostStanding), room.most, room.limit,
                  std::move(meanings), input.client != nullptr ? input.client->sequences.front() : 1}),
        units_(builder_.units()),
        excerpts_(session.history.checkpoint->digest(), EntriesOf(session.history.window),
                  {builder_.standing().opening(), live_sequence_}, builder_.recorder().lines(),
                  session.frame().setting().declared_tools(), model_.counter),
        renderer_(session, input),
        limit_(std::min(LimitOf(room), room.most - builder_.standing().tokens())),
        raw_limit_(options_.max_raw_tokens() > 0 ? std::min(limit_, options_.max_raw_tokens()) : limit_),
        keep_(room.kept ? kLeastKept : KeptShare(window_, room, model_)),
        ceiling_(std::max(keep_, kMostKept)),
        first_kept_(units_.size()) {
    // A fold changes the prefix of whatever it keeps.
    renderer_.reasoning_from = model_.binds_reasoning() ? session.record.last_sequence() + 1 : live_sequence_;
    renderer_.requests_from = live_sequence_;
    if (options_.max_raw_turns() > 0) first_allowed_ = StartOfEarlierTurns((options_.max_raw_turns() - 1) / 2);
    for (const storage::Excerpt& read : excerpts_.all()) {
      if (read.written() || read.changed_in() == 0) continue;
      renderer_.cuts[read.sequence()].set_sequence(read.sequence());
      renderer_.cuts[read.sequence()].set_changed_in(read.changed_in());
    }
  }

  FoldResult Run() {
    const bool in_loop = !units_.empty() && units_.back().front().sequence() > live_sequence_;
    const size_t all_but_newest = units_.size() - (units_.empty() ? 0 : 1);
    const int reserve = std::max(kOpenerTokens, EssentialTokens(all_but_newest, Share(limit_, kDigestReserve)));
    const bool kept_newest = KeepNewest(in_loop, reserve);
    const int newest = used_;
    const auto [core, for_files] = ShareWithFiles(CoreTokens());
    if (kept_newest) KeepWholeExchanges(core + for_files);
    const Excerpts::Choice files = ChooseExcerpts(for_files > 0 ? Share(limit_, keep_) - used_ - core : 0);
    const auto record_room = [&](int least) {
      return std::min(limit_ - used_, std::max(least + files.tokens, Share(limit_, keep_) - used_)) - files.tokens;
    };
    const int digest_room = record_room(for_files > 0 ? core : std::max(reserve, core));
    const int digest =
        std::max({kOpenerTokens, std::min(core, digest_room), EssentialTokens(first_kept_, digest_room)});
    if (kept_newest) KeepMasked(digest + files.tokens, files.excerpts.empty() ? 0 : files.excerpts.back()->sequence());

    CheckpointBuilder::Folded folded = builder_.Build(first_kept_, record_room(digest));
    for (const storage::Excerpt* excerpt : files.excerpts)
      *folded.checkpoint.mutable_digest()->add_excerpts() = *excerpt;
    storage::Window& window = *folded.checkpoint.mutable_window();
    window.set_reasoning_from(renderer_.reasoning_from);
    window.set_requests_from(renderer_.requests_from);
    window.set_kept_tokens(used_ - newest + files.tokens + folded.tokens);
    for (const WindowMessage& item : window_) {
      if (item.sequence() > builder_.standing().opening() &&
          std::ranges::binary_search(window.standing(), item.sequence()))
        MaskMessage(item);
    }
    for (const auto& [sequence, cut] : builder_.standing().documents()) {
      renderer_.cuts.erase(sequence);
      if (cut.given()) renderer_.cuts[sequence] = cut;
    }
    window.clear_cuts();
    for (const auto& [sequence, cut] : renderer_.cuts) *window.add_cuts() = cut;
    const bool lost_exchange = in_loop && !kept_newest && IsExchange(units_.back());
    return {builder_.Finish(std::move(folded)), lost_exchange};
  }

 private:
  // What is kept in any case must not crowd out what the room was meant for.
  int LimitOf(const FoldRoom& room) const {
    if (!room.kept) return room.limit;
    const int newest = units_.empty() ? 0 : renderer_.Tokens(units_.back());
    const int beside = newest + builder_.WholeTokens() +
                       (keeps_given_ ? excerpts_.opening_tokens() : std::min(excerpts_.opening_tokens(), *room.kept));
    return std::min(room.limit, 2 * (*room.kept + beside));
  }

  Excerpts::Choice ChooseExcerpts(int room) const {
    return excerpts_.Choose(first_kept_ == 0 ? 0 : units_[first_kept_ - 1].back().sequence(), room,
                            Share(limit_, keep_) / (keeps_given_ ? 1 : 2));
  }

  // The tokens for the record, which would take `core`, and for file text, which outranks all but its vital lines.
  std::pair<int, int> ShareWithFiles(int core) const {
    const int left = Share(limit_, keep_) - used_;
    // An agent that caps its summaries, or keeps only some kinds of line, has asked for no more than that.
    const bool capped = options_.has_summaries_tokens() || options_.retention() > v1::RETENTION_ROLLING;
    const int wanted = capped ? 0 : ChooseExcerpts(left).tokens;
    if (wanted == 0) return {core, 0};
    const int vital = builder_.Measure(first_kept_, {.tokens = core, .least_score = bar::kVital});
    const int whole = Share(left, kWholeBesideFiles);
    const int record = std::min(core, std::max(vital + Share(left, kOrdinaryLines), left - whole - wanted));
    const int for_files = std::min(wanted, left - whole - record);
    return for_files > 0 && ChooseExcerpts(for_files).tokens > 0 ? std::pair(record, for_files) : std::pair(core, 0);
  }

  // The first unit to keep for the live turn and `turns` before it.
  size_t StartOfEarlierTurns(int turns) const {
    const auto live =
        std::ranges::partition_point(units_, [&](Unit unit) { return unit.front().sequence() < live_sequence_; });
    return std::min<size_t>(StartOfTurns(units_, turns), live - units_.begin());
  }

  int EssentialTokens(size_t folded, int room) const {
    return builder_.Measure(folded, {.tokens = room, .least_score = bar::kEssential});
  }

  // What the record may take even if the fold then frees less.
  int CoreTokens() const {
    const auto room = [&](int extra, double most) {
      return std::min(Share(limit_, keep_) + extra, Share(limit_, std::max(keep_, most))) - used_;
    };
    const RecordRoom words{
        .tokens = room(kExtraForWords, kMostForWords), .least_score = bar::kEssential, .with_results = false};
    const RecordRoom records{.tokens = room(kExtraForRecords, kMostForRecords), .least_score = bar::kEssential};
    const int for_words = builder_.Measure(first_kept_, words);
    if (for_words > records.tokens) return EssentialTokens(first_kept_, words.tokens);
    return std::max(for_words, builder_.Measure(first_kept_, records));
  }

  void MaskMessage(const WindowMessage& item, int limit = 0) { SetCut(item, /*masked=*/true, limit); }

  void SetCut(const WindowMessage& item, bool masked, int limit) {
    // There is nothing to mask in plain text, and what is not understood is not changed.
    const bool plain = IsPlainText(item.message());
    if (plain ? limit == 0 : !IsConversation(item.message())) {
      renderer_.cuts.erase(item.sequence());
      return;
    }
    storage::Cut& cut = renderer_.cuts[item.sequence()];
    cut.set_sequence(item.sequence());
    cut.set_masked(masked);
    cut.set_limit(limit);
  }

  // Takes the next older unit if that keeps the raw messages within `room`.
  bool Take(int room) {
    const int tokens = renderer_.Tokens(units_[first_kept_ - 1]);
    if (used_ + tokens > room) return false;
    used_ += tokens;
    --first_kept_;
    return true;
  }

  // Takes the next older unit under the highest limit on its texts that fits, so that its short results stay whole.
  bool TakeShortened(int room, Mask mask) {
    const Unit unit = units_[first_kept_ - 1];
    std::vector<int> sizes;
    for (const WindowMessage& item : unit) sizes.push_back(model_.counter.Count(TextOf(item.message())));
    std::ranges::sort(sizes);
    for (int for_text = room - used_; for_text > 0;) {
      int limit = 0;
      for (int i = 0, left = for_text; i < std::ssize(sizes); left -= sizes[i++]) {
        limit = left / static_cast<int>(sizes.size() - i);
        if (sizes[i] > limit) break;
      }
      if (limit < kLeastLimit) return false;
      for (const WindowMessage& item : unit)
        SetCut(item, mask == Mask::kEverything || (mask == Mask::kArgumentsOnly && &item == unit.data()), limit);
      if (Take(room)) return true;
      for_text = std::min(for_text, std::accumulate(sizes.begin(), sizes.end(), 0)) -
                 std::max(used_ + renderer_.Tokens(unit) - room, for_text / 20);
    }
    return false;
  }

  bool KeepNewest(bool in_loop, int reserve) {
    if (first_kept_ == first_allowed_) return false;
    const Unit unit = units_.back();
    const int most = std::min(raw_limit_, limit_ - reserve);
    const int roomy = std::min(Share(raw_limit_, ceiling_), Share(limit_, ceiling_) - reserve);
    for (const WindowMessage& item : unit) renderer_.cuts.erase(item.sequence());
    if (Take(in_loop ? most : roomy)) return true;
    // What must be cut anyway leaves room for the next steps, or the very next call would fold again. The model wrote
    // the arguments itself and has not seen the results, so bulky arguments go first.
    const bool bulky = unit.front().entry->tokens() > roomy / 2 && !unit.front().entry->has_call();
    if (bulky && in_loop) {
      MaskMessage(unit.front());
      if (Take(most)) return true;
    }
    if (TakeShortened(roomy, bulky ? Mask::kArgumentsOnly : Mask::kNothing)) return true;
    if (!in_loop) return false;
    if (TakeShortened(most, Mask::kArgumentsOnly)) return true;
    for (const WindowMessage& item : unit) MaskMessage(item, kLeastLimit);
    return Take(most);
  }

  void KeepWholeExchanges(int digest) {
    size_t first = first_kept_;
    int used = used_;
    absl::flat_hash_set<uint64_t> seen;
    const auto mask_repeats = [&](Unit unit) {
      for (const WindowMessage& item : unit) {
        if ((item.entry->has_call() || item.entry->answers_command()) &&
            !seen.insert(Fingerprint(TextOf(item.message()))).second && unit.data() != units_.back().data()) {
          MaskMessage(item);
        }
      }
    };
    mask_repeats(units_.back());
    while (first_kept_ > first_allowed_) {
      mask_repeats(units_[first_kept_ - 1]);
      if (!Take(std::min(Share(raw_limit_, kWhole * keep_), Share(limit_, keep_) - digest))) break;
      if (IsExchange(units_[first_kept_])) std::tie(first, used) = std::pair(first_kept_, used_);
    }
    std::tie(first_kept_, used_) = std::pair(first, used);  // Plain talk before them has no such claim.
  }

  // It stops short of message `excerpted`, whose text the digest has.
  void KeepMasked(int digest, int64_t excerpted) {
    const size_t first_recent = StartOfEarlierTurns(kRecentTurns - 1);
    while (first_kept_ > first_allowed_) {
      const Unit unit = units_[first_kept_ - 1];
      if (unit.front().sequence() <= excerpted) return;
      const bool recent = first_kept_ > first_recent;
      const int room = std::min(Share(raw_limit_, keep_), Share(limit_, keep_) - digest);
      // A mask would hide the records in a JSON result, or that a call failed. The record keeps both.
      if (std::ranges::any_of(
              unit, [&](const WindowMessage& item) { return builder_.recorder().QuotesOutcomeOf(item.sequence()); })) {
        if (!Take(room)) return;
        continue;
      }
      for (const WindowMessage& item : unit) MaskMessage(item);
      if (Take(room)) continue;
      const bool bulky = unit.front().entry->tokens() > Share(limit_, kDigestReserve);
      // The record has such words whole.
      if (keeps_given_ || !recent || !bulky || !TakeShortened(used_ + ((room - used_) / 2), Mask::kEverything)) return;
    }
  }

  const std::vector<WindowMessage>& window_;
  const v1::HistoryOptions& options_;
  const Model& model_;
  const int64_t live_sequence_;
  const bool keeps_given_;
  CheckpointBuilder builder_;
  const std::vector<Unit>& units_;
  const Excerpts excerpts_;
  UnitRenderer renderer_;
  const int limit_;
  const int raw_limit_;
  const double keep_;
  const double ceiling_;
  size_t first_allowed_ = 0;
  size_t first_kept_;
  int used_ = 0;  // By the units kept so far.
};

}  // namespace

double Fullness(const Conversation& conversation, int limit, const v1::HistoryOptions& options) {
  const auto share = [](int used, int most) { return most > 0 ? 1.0 * used / most : 0; };
  const int tokens = conversation.Tokens(v1::SLOT_HISTORY) - conversation.document_tokens;
  return std::max({limit > 0 ? share(tokens, limit) : 2.0 * tokens, share(conversation.turns, options.max_raw_turns()),
                   share(conversation.raw_tokens, options.max_raw_tokens())});
}

FoldResult Fold(const Session& session, const FoldRoom& room, const AssemblyInput& input, Meanings meanings) {
  return Folder(session, room, input, std::move(meanings)).Run();
}

SessionEdit FoldWhatIsDropped(const Session& session, const AssemblyInput& input) {
  const int64_t first = input.client->sequences.front();
  const int64_t folded_through = session.history.checkpoint->window().folded_through();
  int dropped = 0;
  for (const WindowMessage& item : session.history.window)
    dropped += item.sequence() > folded_through && item.sequence() < first ? item.entry->tokens() : 0;
  if (dropped < kMostDropped) return {};
  const CheckpointBuilder builder(
      session, LiveSequence(session),
      {.slot = kMostDropped, .options = input.agent.settings().history(), .model = input.model, .first = first});
  const size_t count =
      std::ranges::count_if(builder.units(), [&](Unit unit) { return unit.back().sequence() < first; });
  SessionEdit edit = builder.Finish(builder.Build(count, kMostDropped / 4));
  edit.frame = {.removed_injections = FindInjections(session.frame(), [&](const auto& old) {
                  return old.request() < first && old.kind() != storage::INJECTION_KIND_PAGE;
                })};
  return edit;
}

}  // namespace contextd
