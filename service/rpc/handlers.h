#pragma once

#include <memory>

namespace grpc {
class ServerBuilder;
}

namespace contextd {

class FrontDoor;

// ContextService over gRPC. Each call has a thread while it runs.
class Handlers {
 public:
  // Adds the service to `builder`. `door` must outlive this.
  Handlers(FrontDoor& door, grpc::ServerBuilder& builder);
  // The server must be gone by then.
  ~Handlers();

  // Takes calls, once the server has started. Unless `private_port` is 0, those of the machine's other users are
  // refused.
  void Start(int private_port);
  // Waits for the calls that still run, once the server has been shut down.
  void Stop();

 private:
  class Parts;
  const std::unique_ptr<Parts> parts_;
};

}  // namespace contextd
