#pragma once

#include <grpcpp/generic/generic_stub.h>

namespace contextd {

// One call to the method at `path`. A Message is a protobuf's base class, or bytes.
template <typename Message>
grpc::Status CallAndWait(std::shared_ptr<grpc::Channel> channel, const std::string& path, grpc::ClientContext& context,
                         const Message& request, Message& reply) {
  grpc::CompletionQueue queue;
  const auto call = grpc::TemplatedGenericStub<Message, Message>(std::move(channel))
                        .PrepareUnaryCall(&context, path, request, &queue);
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return status;
}

}  // namespace contextd
