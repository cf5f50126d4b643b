// Reads a Hugging Face tokenizer.json.

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/json.h"
#include "base/status.h"
#include "base/unicode.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {
namespace {

// Too few for a rank to reach BytePairs::kNoRank.
constexpr int kMostValues = 5'000'000;

// What ByteLevel splits by when it is asked to.
constexpr absl::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

bool IsTrue(const Json& value) { return value.type == Json::Type::kBool && value.text == "true"; }
bool IsFalse(const Json& value) { return value.type == Json::Type::kBool && value.text == "false"; }

// A step itself, or the steps of a Sequence.
absl::Span<const Json> Steps(const Json& step, const char* list) {
  if (step.is_null()) return {};
  return step["type"].text == "Sequence" ? absl::MakeConstSpan(step[list].items) : absl::MakeConstSpan(&step, 1);
}

std::string Literally(absl::string_view text) { return RE2::QuoteMeta({text.data(), text.size()}); }

}  // namespace

std::string BytesOf(absl::string_view token) {
  static const auto kBytes = [] {
    std::array<int, 0x144> bytes{};
    bytes.fill(-1);
    for (int byte = 0, next = 0x100; byte < 0x100; ++byte)
      bytes[(byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD) ? byte : next++] = byte;
    return bytes;
  }();
  std::string bytes;
  for (size_t at = 0; at < token.size();) {
    const char32_t character = NextCharacter(token, at);
    if (character >= kBytes.size() || kBytes[character] < 0) return "";
    bytes += static_cast<char>(kBytes[character]);
  }
  return bytes;
}

class Tokenizer::JsonReader {
 public:
  explicit JsonReader(Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  absl::Status Read(const std::string& text) {
    ASSIGN_OR_RETURN(const Json file, Json::Parse(text, kMostValues));
    const Json& model = file["model"];
    if (!model["vocab"].is_object() || model["merges"].items.empty())
      return Invalid("model: must be a byte-level BPE, with a vocab and merges");
    RETURN_IF_ERROR(ReadSplitters(file["pre_tokenizer"]));
    for (const Json& step : Steps(file["normalizer"], "normalizers")) {
      if (step["type"].text != "NFC") return Invalid("normalizer: ", step["type"].text, " is not supported");
      tokenizer_.composes_ = true;
    }
    RETURN_IF_ERROR(ReadModel(model));
    return ReadAddedTokens(file["added_tokens"]);
  }

 private:
  absl::Status ReadSplitters(const Json& steps) {
    bool byte_level = false;
    for (const Json& step : Steps(steps, "pretokenizers")) {
      const absl::string_view type = step["type"].text;
      std::string pattern;
      if (byte_level) return Invalid("pre_tokenizer: ByteLevel must come last");
      if (type == "ByteLevel" && !IsTrue(step["add_prefix_space"])) {
        byte_level = true;
        if (IsFalse(step["use_regex"])) continue;
        pattern = std::string(kGpt2Pattern);
      } else if (type == "Digits") {
        pattern = IsTrue(step["individual_digits"]) ? R"(\p{N})" : R"(\p{N}+)";
      } else if (type == "Split" && step["behavior"].text == "Isolated") {
        const Json& given = step["pattern"];
        pattern = given["Regex"].is_string() ? given["Regex"].text : Literally(given["String"].text);
      } else {
        return Invalid("pre_tokenizer: this ", type, " is not supported; only a byte-level BPE is");
      }
      ASSIGN_OR_RETURN(tokenizer_.splitters_.emplace_back(), Within("pre_tokenizer", Splitter::Compile(pattern)));
    }
    return byte_level ? absl::OkStatus()
                      : Invalid("pre_tokenizer: has no ByteLevel; only a byte-level BPE is supported");
  }

  absl::Status ReadModel(const Json& model) {
    if (!model["continuing_subword_prefix"].text.empty() || !model["end_of_word_suffix"].text.empty())
      return Invalid("model: a prefix or suffix on tokens is not supported");
    tokenizer_.takes_whole_ = IsTrue(model["ignore_merges"]);
    for (const Json& token : model["vocab"].items) {
      const std::string bytes = BytesOf(token.key);
      if (bytes.size() > std::numeric_limits<uint16_t>::max())
        return Invalid("model.vocab: a token is over 64 KB long");
      tokenizer_.AddToken(bytes, 0);
    }
    uint32_t rank = 0;
    for (const Json& merge : model["merges"].items) {
      std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(merge.text, ' ');
      if (merge.items.size() == 2) parts = {merge.items[0].text, merge.items[1].text};
      const std::string left = BytesOf(parts.first);
      const std::string right = BytesOf(parts.second);
      if (left.empty() || right.empty() || !tokenizer_.pairs_.IsToken(left + right))
        return Invalid("model.merges[", rank, "]: does not make a token of the vocab");
      tokenizer_.pairs_.AddMerge(left + right, left.size(), rank++);
    }
    return absl::OkStatus();
  }

  absl::Status ReadAddedTokens(const Json& added) {
    std::vector<std::string> patterns;
    for (const Json& token : added.items) {
      patterns.push_back(Literally(token["content"].text));
      tokenizer_.longest_token_ = std::max(tokenizer_.longest_token_, patterns.back().size());
    }
    if (patterns.empty()) return absl::OkStatus();
    std::ranges::sort(patterns, std::greater());  // So that each comes before its own beginnings.
    ASSIGN_OR_RETURN(tokenizer_.added_tokens_, Within("added_tokens", Splitter::Compile(absl::StrJoin(patterns, "|"))));
    return absl::OkStatus();
  }

  Tokenizer& tokenizer_;
};

absl::StatusOr<std::unique_ptr<Tokenizer>> Tokenizer::LoadJson(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
  std::unique_ptr<Tokenizer> tokenizer(new Tokenizer);
  RETURN_IF_ERROR(Within(file.string(), JsonReader(*tokenizer).Read(text)));
  return tokenizer;
}

}  // namespace contextd
