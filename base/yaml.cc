#include "base/yaml.h"

#include <google/protobuf/util/json_util.h>
#include <yaml-cpp/yaml.h>

#include "base/status.h"

namespace contextd {
namespace {

Json Scalar(const YAML::Node& node) {
  if (node.Tag() == "?") {
    absl::StatusOr<Json> typed = Json::Parse(node.Scalar());
    if (typed.ok() && (typed->type == Json::Type::kNumber || typed->type == Json::Type::kBool)) return *typed;
  }
  return Json::String(node.Scalar());
}

// `values` counts across the document, since aliases can make a small file expand without bound.
absl::StatusOr<Json> Convert(const YAML::Node& node, int depth, int& values) {
  if (depth > Json::kMaxDepth) return Invalid("nested deeper than ", Json::kMaxDepth);
  if (++values > Json::kMaxValues) return Invalid("more than ", Grouped(Json::kMaxValues), " values");
  if (node.IsScalar()) return Scalar(node);
  if (!node.IsMap() && !node.IsSequence()) return Json{};
  Json json = node.IsMap() ? Json::Object() : Json::Array();
  for (const auto& child : node) {
    ASSIGN_OR_RETURN(Json item, Convert(node.IsMap() ? child.second : YAML::Node(child), depth + 1, values));
    if (node.IsMap()) item.key = child.first.Scalar();
    json.items.push_back(std::move(item));
  }
  return json;
}

}  // namespace

absl::StatusOr<Json> ParseYaml(absl::string_view text) {
  try {
    int values = 0;
    return Convert(YAML::Load(std::string(text)), 0, values);
  } catch (const YAML::Exception& error) {
    return Invalid("not valid YAML at line ", error.mark.line + 1, ": ", error.msg);
  }
}

absl::Status JsonToProto(const Json& json, google::protobuf::Message& message) {
  if (!json.is_object()) return Invalid("expected a mapping of fields to values");
  const auto status = google::protobuf::util::JsonStringToMessage(json.Dump(), &message);
  return status.ok() ? absl::OkStatus() : Invalid(status.message().as_string());
}

}  // namespace contextd
