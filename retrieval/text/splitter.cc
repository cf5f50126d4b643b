#include "retrieval/text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <limits>

#include "absl/strings/str_replace.h"
#include "base/status.h"

namespace contextd {
namespace {

// One thread's state for matching.
struct Matcher {
  // The limit on steps is lifted: these patterns backtrack over a run of characters once at most.
  Matcher() { pcre2_set_match_limit(context.get(), std::numeric_limits<uint32_t>::max()); }

  std::shared_ptr<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::shared_ptr<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

}  // namespace

absl::StatusOr<Splitter> Splitter::Compile(absl::string_view pattern, Coverage coverage) {
  // PCRE2's \s is not quite Unicode's White_Space.
  const std::string exact =
      absl::StrReplaceAll(pattern, {{R"(\\)", R"(\\)"}, {R"(\s)", R"(\p{WSpace})"}, {R"(\S)", R"(\P{WSpace})"}});
  int error = 0;
  PCRE2_SIZE offset = 0;
  Splitter splitter;
  splitter.code_.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(exact.data()), exact.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | (coverage == Coverage::kGapless ? PCRE2_ANCHORED : 0),
                    &error, &offset, nullptr),
      pcre2_code_free);
  if (splitter.code_ && pcre2_jit_compile(splitter.code_.get(), PCRE2_JIT_COMPLETE) == 0) return splitter;
  return Invalid("a pattern is not valid, or PCRE2 is older than 10.40 or has no JIT: ", pattern);
}

std::pair<size_t, size_t> Splitter::Find(absl::string_view text, size_t from) const {
  thread_local const Matcher matcher;
  const int found = pcre2_jit_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                                    PCRE2_NOTEMPTY, matcher.data.get(), matcher.context.get());
  if (found < 0) return {text.size(), text.size()};
  const PCRE2_SIZE* match = pcre2_get_ovector_pointer(matcher.data.get());
  return {match[0], match[1]};
}

}  // namespace contextd
