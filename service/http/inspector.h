#pragma once

#include "service/http/message.h"

// Serves the files that the build made from clients/inspector/. They hold no data, so they need no key.
namespace contextd {

bool IsForInspector(const HttpRequest& request);

HttpReply ServeInspector(const HttpRequest& request);

}  // namespace contextd
