#pragma once

#include <memory>

namespace grpc {
class Service;
}

namespace contextd {

class FrontDoor;

// ContextService over gRPC. `door` must outlive it.
std::unique_ptr<grpc::Service> NewHandlers(FrontDoor& door);

}  // namespace contextd
