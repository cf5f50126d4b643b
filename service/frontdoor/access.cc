#include "service/frontdoor/access.h"

#include <google/protobuf/descriptor.h>
#include <spdlog/spdlog.h>

#include "base/json.h"
#include "service/engine/checks.h"

namespace contextd {
namespace {

using google::protobuf::FieldDescriptor;

// From the request, or from the memory or document that it holds. Unset if it has no such field.
std::optional<std::string> IdIn(const Method::Message& request, const char* name) {
  const google::protobuf::Descriptor& type = *request.GetDescriptor();
  if (const FieldDescriptor* field = type.FindFieldByName(name)) {
    return field->cpp_type() == FieldDescriptor::CPPTYPE_INT64
               ? absl::StrCat(request.GetReflection()->GetInt64(request, field))
               : request.GetReflection()->GetString(request, field);
  }
  for (const char* holder : {"memory", "document"}) {
    if (const FieldDescriptor* field = type.FindFieldByName(holder))
      return IdIn(request.GetReflection()->GetMessage(request, field), name);
  }
  return std::nullopt;
}

bool IsPreview(const Method::Message& request) {
  return request.GetReflection()->GetBool(request, request.GetDescriptor()->FindFieldByName("preview"));
}

absl::Status Denied(const Key& key, absl::string_view what) {
  return absl::PermissionDeniedError(
      absl::StrCat("the key ", Quoted(key.name), " has the role ", key.role_name(), ", and may not ", what));
}

}  // namespace

absl::Status Authorize(const Key& key, const Method& method, const Method::Message& request) {
  const auto allows = [&](Role role, Method::Access access) {
    return key.role == role && (method.access & access) != 0;
  };
  if (allows(Role::kApp, Method::kAppForAUser)) {
    if (IdIn(request, "user_id") == "") return Denied(key, absl::StrCat("call ", method.name, " without a user_id"));
  } else if (allows(Role::kRead, Method::kReadForAPreview)) {
    if (!IsPreview(request)) return Denied(key, absl::StrCat("call ", method.name, " but for a preview"));
  } else if (key.role != Role::kAdmin && !allows(Role::kApp, Method::kApp) && !allows(Role::kRead, Method::kRead)) {
    return Denied(key, "call " + method.name);
  }
  const bool strays = !key.user.empty() && IdIn(request, "user_id").value_or(key.user) != key.user;
  return strays ? Denied(key, "name a user but its own") : absl::OkStatus();
}

absl::Status AuthorizeProxy(const Key& key, absl::string_view user) {
  if (key.role == Role::kRead) return Denied(key, "use the proxy");
  const bool strays = !key.user.empty() && !user.empty() && user != key.user;
  return strays ? Denied(key, "name a user but its own") : absl::OkStatus();
}

void Audit(const AuditEntry& entry) {
  static const std::shared_ptr<spdlog::logger> kLog = [] {
    std::shared_ptr<spdlog::logger> log = spdlog::default_logger()->clone("audit");
    log->set_level(spdlog::level::info);
    return log;
  }();
  std::string fields;
  const auto add = [&](const char* name, absl::string_view value) {
    if (!value.empty()) absl::StrAppend(&fields, ",\"", name, "\":", Quoted(value));
  };
  add("method", entry.method);
  add("code", absl::StatusCodeToString(entry.code));
  add("peer", entry.peer);
  if (entry.tenant != nullptr) {
    add("tenant", entry.tenant->name);
    add("key", entry.tenant->key.name);
    add("role", entry.tenant->key.role_name());
  }
  for (const char* name : {"user_id", "session_id", "memory_id", "agent_id", "collection", "document_id"}) {
    const std::optional<std::string> id = entry.request != nullptr ? IdIn(*entry.request, name) : std::nullopt;
    if (id && CheckId(*id, "").ok()) add(name, *id);
  }
  kLog->info(R"("event":"audit"{})", fields);
}

}  // namespace contextd
