#pragma once

#include <memory>

namespace grpc {
class Service;
}

namespace contextd {

class Engine;
class Metrics;

// ContextService over `engine`. Both arguments must outlive it.
std::unique_ptr<grpc::Service> NewHandlers(Engine& engine, Metrics& metrics);

}  // namespace contextd
