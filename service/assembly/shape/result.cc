#include "service/assembly/shape/result.h"

#include "base/unicode.h"
#include "memory/summary/quote/outcome.h"
#include "retrieval/text/marker.h"
#include "retrieval/text/sentences.h"
#include "service/assembly/shape/html.h"
#include "service/assembly/shape/json.h"

namespace contextd {
namespace {

// Only this much of a page is read.
constexpr size_t kMostHtmlBytes = 4 << 20;

// A long page is cut as a log is if the request asks about some of its lines, and otherwise keeps its two ends.
std::string ShortenText(absl::string_view text, const Shortening& to) {
  return AskedAbout(Lines(text), to.request).empty() ? ShortenProse(text, to) : ShortenLog(text, to);
}

std::string ShortenPage(absl::string_view html, Shortening to) {
  const absl::string_view read = Prefix(html, kMostHtmlBytes);
  const std::string marker =
      Marker(read.size() < html.size() ? "HTML markup and the end" : "HTML markup", to.sequence) + "\n";
  const std::string text = ReadHtml(read).text;
  to.limit -= to.counter.Count(marker) + 1;
  return marker + (to.counter.Fits(text, to.limit) ? text : ShortenText(text, to));
}

}  // namespace

ShapedResult ShapeResult(std::string text, const v1::ToolOptions& options, Shortening to) {
  if (options.max_tokens() > 0 && (to.limit == 0 || options.max_tokens() < to.limit)) to.limit = options.max_tokens();
  const auto fits = [&](absl::string_view candidate) { return to.limit == 0 || to.counter.Fits(candidate, to.limit); };
  if (options.fields().empty() && fits(text)) return {std::move(text)};
  if (options.verbatim()) return {FirstPage(text, to), v1::OMISSION_REASON_SHORTENED};

  const std::vector<std::string> paths(options.fields().begin(), options.fields().end());
  Json json = Json::Parse(text).value_or(Json{});
  if (std::optional<Json> kept = KeepFields(json, paths, to.sequence)) {
    json = *std::move(kept);
    text = json.Dump();
    if (fits(text)) return {std::move(text), v1::OMISSION_REASON_FIELDS_FILTERED};
  }
  const bool unmatched = !paths.empty() && !HasAnyField(json, paths) && !FindFailure(json);
  if (fits(text)) return {.text = std::move(text), .fields_unmatched = unmatched};
  if (json.is_array() || json.is_object() || json.is_string())
    return {ShortenJson(json, to), v1::OMISSION_REASON_SHORTENED, unmatched};
  return {IsHtml(text) ? ShortenPage(text, to) : ShortenLog(text, to), v1::OMISSION_REASON_SHORTENED};
}

}  // namespace contextd
