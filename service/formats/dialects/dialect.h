#pragma once

#include <initializer_list>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "service/formats/format.h"

// What each provider's file implements, and what they share.
namespace contextd {

// An error starts with the path inside the item, such as ".content[1].text: ".
class Dialect {
 public:
  virtual ~Dialect() = default;

  // Adds the items of a whole response or request body, and keeps its usage. Anything else is an item itself.
  virtual absl::Status Unwrap(const Json& json, Delivery& delivery) const = 0;
  // Adds to `messages`, or to the last of them.
  virtual absl::Status Read(const Json& item, std::vector<Received>& messages) const = 0;
  virtual std::vector<Json> Write(const v1::Message& message) const = 0;
  // An array of the items, or of the blocks, that an unmarked message adds to a request.
  virtual Json Serialize(const v1::Message& message, const Model& model) const = 0;
  // Without the caller's parameters.
  virtual absl::StatusOr<Json> Request(const Prompt& prompt, const Model& model, const Params& params) const = 0;
};

const Dialect& OpenAiChat();
const Dialect& OpenAiResponses();
const Dialect& Anthropic();
const Dialect& Gemini();
const Dialect& DialectOf(v1::Format format);

// Stands for the signature of a call that Gemini did not make.
inline constexpr absl::string_view kNoSignature = "skip_thought_signature_validator";

// An object of strings.
Json Strings(std::initializer_list<std::pair<absl::string_view, absl::string_view>> members);
Json Wrapped(absl::string_view name, Json value);
Json ArrayOf(std::vector<Json> items);
// A list in braces would copy it.
Json ArrayOfOne(Json item);
// {"role": …, "content": …}
Json Spoken(absl::string_view role, Json content);

// A member that is a string if it is there at all.
absl::StatusOr<std::string> OptionalText(const Json& object, absl::string_view name, absl::string_view path = {});
absl::StatusOr<std::string> RequiredText(const Json& object, absl::string_view name, absl::string_view path = {});
// "developer" is "system". `roles` names those allowed, as the error words it.
absl::StatusOr<v1::Role> ReadRole(const Json& item, absl::string_view roles);
absl::string_view RoleName(v1::Role role);

// Appends a part after the calls so far.
v1::Part& NewPart(v1::Message& message);
// Whether a member says where the provider is to cache.
bool IsCacheMarker(const Json& member);
// Keeps a block as it came, less its null members and cache markers.
void SetOpaque(Json block, v1::Format format, v1::OpaquePart& opaque);
// Null if it belongs to another format.
Json OpaqueIn(v1::Format format, const v1::OpaquePart& opaque);
// What `object` has beyond the members at the `known` paths, such as "function.name", less nulls and cache markers.
Json Rest(const Json& object, absl::Span<const absl::string_view> known);
// Keeps `rest`, if it has members, as the extra of a message, a part, a call or a tool.
template <typename Holder>
void KeepExtra(Json rest, v1::Format format, Holder& holder) {
  if (!rest.items.empty()) SetOpaque(std::move(rest), format, *holder.mutable_extra());
}
// Takes those members out of an extra.
template <typename Holder>
void RemoveExtra(absl::Span<const absl::string_view> names, Holder& holder) {
  if (!holder.has_extra()) return;
  const v1::Format format = holder.extra().format();
  Json rest = Rest(Json::Parse(holder.extra().json()).value_or(Json{}), names);
  holder.clear_extra();
  KeepExtra(std::move(rest), format, holder);
}
// Adds the members that `block` lacks, at any depth.
void AddMembers(Json members, Json& block);
void AddExtra(v1::Format format, const v1::OpaquePart& extra, Json& block);

// Visits parts and calls in the order that the model wrote them.
void InOrder(const v1::Message& message, absl::FunctionRef<void(const v1::Part&)> part,
             absl::FunctionRef<void(const v1::ToolCall&)> call);

// Arguments that are not a JSON object go inside one.
Json ArgumentsObject(const std::string& arguments_json);

// Thinking takes no marker, and a kind of block that is not known here may take none.
bool TakesMarker(const Json& block);
// Anthropic's cache marker.
void AddCacheControl(const Params& params, Json& block);
// What both of OpenAI's formats ask of the cache.
void AddBreakpoint(Json& part);
void AddCacheFields(const Prompt& prompt, const Model& model, Json& body);

}  // namespace contextd
