// Reads a Hugging Face tokenizer.json.

#include <rapidjson/document.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "retrieval/base/files.h"
#include "retrieval/base/status.h"
#include "retrieval/text/tokenizer.h"
#include "retrieval/text/unicode.h"

namespace contextd {
namespace {

using Value = rapidjson::Value;

// What ByteLevel splits by when it is asked to.
constexpr absl::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

const Value& At(const Value& object, const char* name) {
  static const Value kMissing;
  if (!object.IsObject()) return kMissing;
  const auto found = object.FindMember(name);
  return found == object.MemberEnd() ? kMissing : found->value;
}

absl::string_view Text(const Value& value) {
  return value.IsString() ? absl::string_view(value.GetString(), value.GetStringLength()) : "";
}

absl::Span<const Value> Items(const Value& value) {
  return value.IsArray() ? absl::MakeConstSpan(value.Begin(), value.Size()) : absl::Span<const Value>();
}

// A step itself, or the steps of a Sequence.
absl::Span<const Value> Steps(const Value& step, const char* list) {
  if (step.IsNull()) return {};
  return Text(At(step, "type")) == "Sequence" ? Items(At(step, list)) : absl::MakeConstSpan(&step, 1);
}

std::string Literally(absl::string_view text) { return RE2::QuoteMeta({text.data(), text.size()}); }

// The file writes a printable Latin-1 byte as itself, and the others as the characters from U+0100 on. Empty for a
// token that is not spelled so.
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

}  // namespace

class Tokenizer::JsonReader {
 public:
  explicit JsonReader(Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  absl::Status Read(const std::string& text) {
    rapidjson::Document file;
    if (file.Parse<rapidjson::kParseIterativeFlag>(text.data(), text.size()).HasParseError())
      return Invalid("not valid JSON at byte ", file.GetErrorOffset());
    const Value& model = At(file, "model");
    if (!At(model, "vocab").IsObject() || Items(At(model, "merges")).empty())
      return Invalid("model: must be a byte-level BPE, with a vocab and merges");
    RETURN_IF_ERROR(ReadSplitters(At(file, "pre_tokenizer")));
    for (const Value& step : Steps(At(file, "normalizer"), "normalizers")) {
      if (Text(At(step, "type")) != "NFC") return Invalid("normalizer: ", Text(At(step, "type")), " is not supported");
      tokenizer_.composes_ = true;
    }
    RETURN_IF_ERROR(ReadModel(model));
    return ReadAddedTokens(At(file, "added_tokens"));
  }

 private:
  absl::Status ReadSplitters(const Value& steps) {
    bool byte_level = false;
    for (const Value& step : Steps(steps, "pretokenizers")) {
      const absl::string_view type = Text(At(step, "type"));
      std::string pattern;
      if (byte_level) return Invalid("pre_tokenizer: ByteLevel must come last");
      if (type == "ByteLevel" && !At(step, "add_prefix_space").IsTrue()) {
        byte_level = true;
        if (At(step, "use_regex").IsFalse()) continue;
        pattern = std::string(kGpt2Pattern);
      } else if (type == "Digits") {
        pattern = At(step, "individual_digits").IsTrue() ? R"(\p{N})" : R"(\p{N}+)";
      } else if (type == "Split" && Text(At(step, "behavior")) == "Isolated") {
        const Value& given = At(step, "pattern");
        pattern = At(given, "Regex").IsString() ? std::string(Text(At(given, "Regex")))
                                                : Literally(Text(At(given, "String")));
      } else {
        return Invalid("pre_tokenizer: this ", type, " is not supported; only a byte-level BPE is");
      }
      ASSIGN_OR_RETURN(tokenizer_.splitters_.emplace_back(), Within("pre_tokenizer", Splitter::Compile(pattern)));
    }
    return byte_level ? absl::OkStatus()
                      : Invalid("pre_tokenizer: has no ByteLevel; only a byte-level BPE is supported");
  }

  absl::Status ReadModel(const Value& model) {
    if (!Text(At(model, "continuing_subword_prefix")).empty() || !Text(At(model, "end_of_word_suffix")).empty())
      return Invalid("model: a prefix or suffix on tokens is not supported");
    tokenizer_.takes_whole_ = At(model, "ignore_merges").IsTrue();
    for (const auto& token : At(model, "vocab").GetObject()) {
      const std::string bytes = BytesOf(Text(token.name));
      if (bytes.size() > std::numeric_limits<uint16_t>::max())
        return Invalid("model.vocab: a token is over 64 KB long");
      tokenizer_.AddToken(bytes, 0);
    }
    uint32_t rank = 0;
    for (const Value& merge : Items(At(model, "merges"))) {
      std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(Text(merge), ' ');
      if (Items(merge).size() == 2) parts = {Text(merge[0]), Text(merge[1])};
      const std::string left = BytesOf(parts.first);
      const std::string right = BytesOf(parts.second);
      if (left.empty() || right.empty() || !tokenizer_.pairs_.IsToken(left + right))
        return Invalid("model.merges[", rank, "]: does not make a token of the vocab");
      if (rank == BytePairs::kNoRank) return Invalid("model.merges: there are more than ", Grouped(rank));
      tokenizer_.pairs_.AddMerge(left + right, left.size(), rank++);
    }
    return absl::OkStatus();
  }

  absl::Status ReadAddedTokens(const Value& added) {
    std::vector<std::string> patterns;
    for (const Value& token : Items(added)) {
      patterns.push_back(Literally(Text(At(token, "content"))));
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
