#include "service/rpc/handlers.h"

#include <grpcpp/server_builder.h>

#include <atomic>
#include <limits>

#include "base/socket_owner.h"
#include "base/thread_pool.h"
#include "base/unicode.h"
#include "contextd/v1/service.grpc.pb.h"
#include "service/frontdoor/front_door.h"
#include "service/rpc/wire.h"

namespace contextd {
namespace {

// A status travels in a header, and clients drop headers past 8 KB.
constexpr size_t kLongestMessage = 2000;
// gRPC lets one thread of the process poll. Whenever none of ours waits, one of the health service's takes that over
// and keeps it, and then each call must wake another thread.
constexpr int kSpareWaiters = 3;

absl::string_view HeaderOf(const grpc::ServerContext& context, const char* name) {
  const auto header = context.client_metadata().find(name);
  return header == context.client_metadata().end() ? ""
                                                   : absl::string_view(header->second.data(), header->second.size());
}

// Its methods take bytes. The generated ones would parse a request before anyone had checked its key or size.
class RawService final : public v1::ContextService::Service {
 public:
  RawService() {
    const auto* service =
        google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(v1::ContextService::service_full_name());
    for (int index = 0; index < service->method_count(); ++index) {
      MarkMethodRaw(index);
      methods.push_back(FindMethod(service->method(index)->name()));
    }
  }

  using Service::RequestAsyncUnary;
  // In the order of the proto.
  std::vector<const Method*> methods;
};

struct Call {
  // The queue gives each of these back once.
  using Event = std::function<void(bool ok)>;

  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer{&context};
  Event arrived;
  Event answered;
  Event ended;
  // Before the answer, this means that it was cancelled.
  std::atomic<bool> has_ended = false;
  std::atomic<int> events_left = 2;
};

void Answer(FrontDoor& door, const Method& method, Call& call) {
  grpc::ByteBuffer bytes;
  const auto read = [&](Method::Message& request) { return ParseRequest(call.request, request); };
  const auto write = [&](Method::Message& reply) { return SerializeReply(reply, bytes); };
  const absl::Status status = door.Serve(method, {.authorization = HeaderOf(call.context, "authorization"),
                                                  .traceparent = HeaderOf(call.context, "traceparent"),
                                                  .peer = [&] { return call.context.peer(); },
                                                  .deadline = absl::FromChrono(call.context.deadline()),
                                                  .cancelled = [&] { return call.has_ended.load(); },
                                                  .bytes = call.request.Length(),
                                                  .read = read,
                                                  .write = write});
  call.request.Clear();
  call.writer.Finish(
      bytes, {static_cast<grpc::StatusCode>(status.code()), std::string(Prefix(status.message(), kLongestMessage))},
      &call.answered);
}

}  // namespace

// The thread that takes a call from the queue runs it, which saves a switch of threads. It first sees to it that
// another is left to wait on the queue.
class Handlers::Parts {
 public:
  Parts(FrontDoor& door, grpc::ServerBuilder& builder) : door_(door), queue_(builder.AddCompletionQueue()) {
    builder.RegisterService(&service_);
  }

  void Stop() {
    {
      const absl::MutexLock lock(&mutex_);
      stopping_ = true;
      const auto is_idle = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return running_ == 0; };
      mutex_.Await(absl::Condition(&is_idle));
    }
    queue_->Shutdown();
    threads_.Join();
  }

  void Start(int private_port) {
    private_port_ = private_port;
    const absl::MutexLock lock(&mutex_);
    for (int index = 0; index < std::ssize(service_.methods); ++index) Expect(index);
    AddWaiter();
  }

 private:
  void Expect(int index) {
    auto* const call = new Call;
    const auto release = [call] {
      if (--call->events_left == 0) delete call;
    };
    call->arrived = [this, call, index](bool ok) { ok ? Run(index, *call) : delete call; };
    call->answered = [release](bool) { release(); };
    call->ended = [call, release](bool) {
      call->has_ended = true;
      release();
    };
    call->context.AsyncNotifyWhenDone(&call->ended);
    service_.RequestAsyncUnary(index, &call->context, &call->request, &call->writer, queue_.get(), queue_.get(),
                               &call->arrived);
  }

  void AddWaiter() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ++waiters_;
    threads_.Post([this] {
      void* tag = nullptr;
      for (bool ok = false; queue_->Next(&tag, &ok);) {
        // It may delete its call.
        const Call::Event event = *static_cast<Call::Event*>(tag);
        event(ok);
      }
    });
  }

  void Run(int index, Call& call) {
    {
      const absl::MutexLock lock(&mutex_);
      if (stopping_) {
        if (--call.events_left == 0) delete &call;
        return;
      }
      Expect(index);
      ++running_;
      while (waiters_ < running_ + kSpareWaiters) AddWaiter();
    }
    if (private_port_ != 0 && IsAnotherUser(call.context.peer(), private_port_)) {
      call.writer.FinishWithError({grpc::PERMISSION_DENIED, "this server is private to the user who started it"},
                                  &call.answered);
    } else {
      Answer(door_, *service_.methods[index], call);
    }
    const absl::MutexLock lock(&mutex_);
    --running_;
  }

  FrontDoor& door_;
  RawService service_;
  int private_port_ = 0;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  absl::Mutex mutex_;
  int waiters_ ABSL_GUARDED_BY(mutex_) = 0;
  int running_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  // The front door refuses the calls past its limit at once, and so limits these.
  ThreadPool threads_{std::numeric_limits<size_t>::max()};
};

Handlers::Handlers(FrontDoor& door, grpc::ServerBuilder& builder) : parts_(std::make_unique<Parts>(door, builder)) {}
Handlers::~Handlers() = default;
void Handlers::Start(int private_port) { parts_->Start(private_port); }
void Handlers::Stop() { parts_->Stop(); }

}  // namespace contextd
