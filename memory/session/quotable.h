#pragma once

#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "contextd/v1/message.pb.h"

// What of a message may be carried on once the message itself is no longer sent.

namespace contextd {

inline constexpr absl::string_view kWithheld = "[withheld]";

// Whether a field of this name holds a password, a key or the like.
bool NamesCredential(absl::string_view name);

// Takes the values of credentials out of text. It remembers them, so that one that is repeated later without its name
// goes too.
class CredentialFilter {
 public:
  void Remember(absl::string_view value);
  // For text such as "API_KEY=…", "Authorization: Bearer …" or JSON, and for a key of a well-known shape.
  std::string Filter(absl::string_view text) { return FilterAs(text, Source::kProse); }
  // The same for a file, in which a bare word such as `Password: cfg.password` is a variable's name.
  std::string FilterFile(absl::string_view text) { return FilterAs(text, Source::kFile); }
  size_t remembered() const { return values_.size(); }

 private:
  enum class Source : uint8_t { kProse, kFile };
  std::string FilterAs(absl::string_view text, Source source);

  std::set<std::string> values_;
};

// A session may need a payment card's number again, but no other session should be told it.
std::string WithoutCardNumbers(absl::string_view text);

std::string WithoutThinking(std::string text);

// The message's text, without credentials and without an assistant's <think> blocks.
std::string QuotableText(const v1::Message& message, CredentialFilter& credentials);

}  // namespace contextd
