#pragma once

#include <memory>

namespace grpc {
class Service;
}

namespace contextd {

class Admission;
class Engine;
class Metrics;
class Tenants;

// ContextService over `engine`. The arguments must outlive it.
std::unique_ptr<grpc::Service> NewHandlers(Engine& engine, const Tenants& tenants, Admission& admission,
                                           Metrics& metrics);

}  // namespace contextd
