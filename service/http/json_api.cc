#include "service/http/json_api.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/util/json_util.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/yaml.h"
#include "service/formats/dialects/dialect.h"

namespace contextd {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

Json SchemaOf(const Descriptor& message, Json& schemas);

Json ValueSchema(const FieldDescriptor& field, Json& schemas) {
  if (field.message_type() != nullptr) return SchemaOf(*field.message_type(), schemas);
  if (field.enum_type() != nullptr) {
    Json names = Json::Array();
    for (int i = 0; i < field.enum_type()->value_count(); ++i)
      names.items.push_back(Json::String(field.enum_type()->value(i)->name()));
    return Strings({{"type", "string"}}).Add("enum", std::move(names));
  }
  const absl::string_view type = field.cpp_type_name();
  // A reply has a 64-bit number as a string.
  if (type == "int64") return Wrapped("type", ArrayOf({Json::String("integer"), Json::String("string")}));
  return Strings({{"type", type == "string"  ? "string"
                           : type == "bool"  ? "boolean"
                           : type == "int32" ? "integer"
                                             : "number"}});
}

// A reference to it. `schemas` gains what it lacks.
Json SchemaOf(const Descriptor& message, Json& schemas) {
  if (message.name() == "Timestamp") return Strings({{"type", "string"}, {"format", "date-time"}});
  if (message.name() == "Duration") return Strings({{"type", "string"}, {"pattern", "s$"}});
  if (schemas.Find(message.name()) == nullptr) {
    schemas.Ensure(message.name());
    Json properties = Json::Object();
    for (int i = 0; i < message.field_count(); ++i) {
      const FieldDescriptor& field = *message.field(i);
      Json value = ValueSchema(field.is_map() ? *field.message_type()->map_value() : field, schemas);
      if (field.is_repeated())
        value = Strings({{"type", field.is_map() ? "object" : "array"}})
                    .Add(field.is_map() ? "additionalProperties" : "items", value);
      properties.Add(field.json_name(), std::move(value));
    }
    schemas.Set(message.name(), Strings({{"type", "object"}}).Add("properties", std::move(properties)));
  }
  return Strings({{"$ref", "#/components/schemas/" + message.name()}});
}

Json Content(absl::string_view description, Json schema) {
  return Strings({{"description", description}})
      .Add("content", Wrapped("application/json", Wrapped("schema", std::move(schema))));
}

}  // namespace

HttpReply ConnectError(int status, absl::StatusCode code, absl::string_view message) {
  const std::string name =
      code == absl::StatusCode::kCancelled ? "canceled" : absl::AsciiStrToLower(absl::StatusCodeToString(code));
  return HttpReply::OfJson(status, Strings({{"code", name}, {"message", message}}).Dump());
}

HttpReply ServeJsonCall(FrontDoor& door, const HttpRequest& request, const std::string& authorization,
                        std::function<bool()> cancelled) {
  const Method* method = FindMethod(request.path().substr(kServicePath.size()));
  if (method == nullptr)
    return ConnectError(404, absl::StatusCode::kUnimplemented, "there is no such method; /openapi.json lists them");
  if (request.method != "POST") return ConnectError(405, absl::StatusCode::kUnimplemented, "a call must be a POST");
  if (!absl::StartsWithIgnoreCase(request.Header("Content-Type"), "application/json"))
    return ConnectError(415, absl::StatusCode::kInvalidArgument, "Content-Type must be application/json");
  int64_t timeout = 0;
  const bool timed = absl::SimpleAtoi(request.Header("Connect-Timeout-Ms"), &timeout);
  const auto read = [&](Method::Message& message) -> absl::Status {
    ASSIGN_OR_RETURN(const Json json, Json::Parse(request.body.empty() ? "{}" : request.body));
    return JsonToProto(json, message);
  };
  std::string json;
  const auto write = [&](Method::Message& reply) {
    return google::protobuf::util::MessageToJsonString(reply, &json).ok() ? absl::OkStatus()
                                                                          : absl::InternalError("cannot write JSON");
  };
  const absl::Status status =
      door.Serve(*method, {.authorization = authorization,
                           .traceparent = request.Header("traceparent"),
                           .peer = [&] { return request.peer; },
                           .deadline = timed ? absl::Now() + absl::Milliseconds(timeout) : absl::InfiniteFuture(),
                           .cancelled = std::move(cancelled),
                           .read = read,
                           .write = write});
  return status.ok() ? HttpReply::OfJson(200, std::move(json))
                     : ConnectError(HttpStatusOf(status.code()), status.code(), status.message());
}

std::string DescribeApi() {
  const Json text = Strings({{"type", "string"}});
  const Json error = Strings({{"type", "object"}}).Add("properties", Wrapped("code", text).Add("message", text));
  Json schemas = Json::Object();
  Json paths = Json::Object();
  for (const Method& method : Methods()) {
    Json operation = Strings({{"operationId", method.name}});
    operation.Add("requestBody", Content("Field names may be in snake case too.",
                                         SchemaOf(*method.request_prototype->GetDescriptor(), schemas)));
    operation.Add("responses", Wrapped("200", Content("Fields at their defaults are left out.",
                                                      SchemaOf(*method.reply_prototype->GetDescriptor(), schemas)))
                                   .Add("default", Content("A gRPC status, in lower case.", error)));
    paths.Add(absl::StrCat(kServicePath, method.name), Wrapped("post", std::move(operation)));
  }
  return Strings({{"openapi", "3.1.0"}})
      .Add("info", Strings({{"title", "contextd"}, {"version", "v1"}}))
      .Add("security", ArrayOf({Json::Object(), Wrapped("key", Json::Array())}))
      .Add("paths", std::move(paths))
      .Add("components", Wrapped("schemas", std::move(schemas))
                             .Add("securitySchemes", Wrapped("key", Strings({{"type", "http"}, {"scheme", "bearer"}}))))
      .Dump();
}

}  // namespace contextd
