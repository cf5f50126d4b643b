#pragma once

#include <string>

#include "service/frontdoor/front_door.h"
#include "service/http/message.h"

// Every RPC as JSON, by the Connect protocol's unary rules.
namespace contextd {

inline constexpr absl::string_view kServicePath = "/contextd.v1.ContextService/";

// It may block.
HttpReply ServeJsonCall(FrontDoor& door, const HttpRequest& request, const std::string& authorization,
                        std::function<bool()> cancelled);

HttpReply ConnectError(int status, absl::StatusCode code, absl::string_view message);

// The OpenAPI description of those calls.
std::string DescribeApi();

}  // namespace contextd
