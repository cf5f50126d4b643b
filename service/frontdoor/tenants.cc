#include "service/frontdoor/tenants.h"

#include <openssl/sha.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "base/yaml.h"
#include "service/engine/checks.h"

namespace contextd {
namespace {

constexpr size_t kShortestKey = 16;
constexpr double kLargestLimit = 1e9;

std::string Digest(absl::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const uint8_t*>(text.data()), text.size(), reinterpret_cast<uint8_t*>(digest.data()));
  return digest;
}

absl::StatusOr<std::string> ReadKey(absl::string_view key) {
  if (absl::ConsumePrefix(&key, "sha256:")) {
    if (key.size() == 2 * SHA256_DIGEST_LENGTH && std::ranges::all_of(key, absl::ascii_isxdigit))
      return absl::HexStringToBytes(key);
    return Invalid("after sha256: come 64 hexadecimal digits");
  }
  if (key.size() >= kShortestKey && std::ranges::all_of(key, absl::ascii_isgraph)) return Digest(key);
  return Invalid("a key is ", kShortestKey, " or more ASCII characters, with no spaces");
}

// An entry of `keys`, but for its secret. No value is quoted, since it may be that.
absl::StatusOr<Key> DescribeKey(const Json& entry, const std::string& digest) {
  constexpr size_t kNamingBytes = 4;
  Key key{.name = "sha256:" + absl::BytesToHexString(digest.substr(0, kNamingBytes))};
  if (!entry.is_object()) return key;
  for (const Json& field : entry.items) {
    if (field.key == "name" || field.key == "user") {
      RETURN_IF_ERROR(CheckId(field.text, field.key));
      (field.key == "name" ? key.name : key.user) = field.text;
    } else if (field.key == "audiences") {
      for (const Json& audience : field.values()) key.audiences.push_back(audience.text);
    } else if (field.key != "key" && field.key != "role") {
      return Invalid("a key's only fields are key, role, name, user and audiences");
    }
  }
  const auto* const role = std::ranges::find(kRoleNames, entry["role"].text);
  if (role == kRoleNames.end()) return Invalid("role: must be proxy, app, read or admin");
  key.role = static_cast<Role>(role - kRoleNames.begin());
  if (!key.user.empty() && key.role != Role::kProxy && key.role != Role::kApp)
    return Invalid("user: is for the roles proxy and app");
  return key;
}

// An unknown field is not named: it may be a key that has slipped out of its list.
absl::Status ReadLimits(const Json& json, Tenant& tenant) {
  const std::map<std::string, double*> limits = {{"calls_per_second", &tenant.calls_per_second},
                                                 {"max_calls", &tenant.max_calls},
                                                 {"storage_mb", &tenant.storage_mb},
                                                 {"retention_days", &tenant.retention_days}};
  for (const Json& field : json.items) {
    if (field.key == "keys") continue;
    const auto limit = limits.find(field.key);
    if (limit == limits.end())
      return Invalid("its only fields are keys, calls_per_second, max_calls, storage_mb and retention_days");
    *limit->second = field.AsDouble().value_or(-1);
    if (*limit->second < 0 || *limit->second > kLargestLimit)
      return Invalid(field.key, ": must be a number from 0 to a billion");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tenants>> Tenants::Load(std::string keys_file, double retention_days) {
  auto tenants = std::make_unique<Tenants>();
  tenants->file_ = std::move(keys_file);
  tenants->retention_days_ = retention_days;
  RETURN_IF_ERROR(tenants->Reload().status());
  return tenants;
}

absl::StatusOr<Tenants::Table> Tenants::Parse(absl::string_view text) const {
  ASSIGN_OR_RETURN(const Json json, ParseYaml(text));
  if (!json["tenants"].is_object() || json.items.size() != 1)
    return Invalid("expected only tenants: {NAME: {keys: [KEY]}}");
  Table table;
  for (const Json& entry : json["tenants"].items) {
    RETURN_IF_ERROR(CheckId(entry.key, "a tenant's name"));
    const std::string place = "tenants." + entry.key;
    if (&json["tenants"][entry.key] != &entry) return Invalid(place, ": is there twice");
    if (!entry["keys"].is_array()) return Invalid(place, ".keys: must be a list");
    Tenant& tenant = table.tenants.emplace_back(Tenant{.name = entry.key, .retention_days = retention_days_});
    RETURN_IF_ERROR(Within(place, ReadLimits(entry, tenant)));
    for (const Json& each : entry["keys"].items) {
      const std::string& secret = each.is_object() ? each["key"].text : each.text;
      ASSIGN_OR_RETURN(const std::string digest, Within(place + ".keys", ReadKey(secret)));
      ASSIGN_OR_RETURN(Key key, Within(place + ".keys", DescribeKey(each, digest)));
      if (!table.by_key.try_emplace(digest, table.tenants.size() - 1, std::move(key)).second)
        return Invalid(place, ".keys: one is listed twice in the file");
    }
  }
  return table;
}

absl::StatusOr<bool> Tenants::Reload() {
  if (file_.empty()) return false;
  ASSIGN_OR_RETURN(const std::string text, Within("--keys_file", ReadTextFile(file_)));
  if (Digest(text) == loaded_) return false;
  ASSIGN_OR_RETURN(Table table, Within("--keys_file: " + file_, Parse(text)));
  loaded_ = Digest(text);
  const absl::MutexLock lock(&mutex_);
  table_ = std::move(table);
  return true;
}

absl::StatusOr<Tenant> Tenants::Authenticate(absl::string_view authorization) const {
  if (file_.empty()) return All().front();
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme))
    return absl::UnauthenticatedError(
        "send an API key as the metadata \"authorization: Bearer KEY\"; contextd's own commands and clients read "
        "CONTEXTD_API_KEY");
  const std::string digest = Digest(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = table_.by_key.find(digest);
  if (found == table_.by_key.end()) return absl::UnauthenticatedError("the API key is not in the server's keys file");
  Tenant tenant = table_.tenants[found->second.first];
  tenant.key = found->second.second;
  return tenant;
}

std::vector<Tenant> Tenants::All() const {
  if (file_.empty()) return {{.name = kDefaultTenant, .retention_days = retention_days_}};
  const absl::ReaderMutexLock lock(&mutex_);
  return table_.tenants;
}

}  // namespace contextd
