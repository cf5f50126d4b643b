// The parts of the benchmark that Python would slow down. Each reads records from standard input, and prints the
// microseconds that each took.
//
//   probe echo ASSETS FOLDER   serves an echo, one that also commits, and one that also embeds
//   probe call THREADS         sends each record to the "ADDRESS METHOD" of its label
//   probe count ASSETS         counts each record's tokens
//   probe vectors ASSETS N...  searches indexes of those sizes, made from the records' embeddings

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <iostream>
#include <map>
#include <random>
#include <thread>

#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "memory/store/sqlite.h"
#include "retrieval/index/vectors.h"
#include "retrieval/models/embedder.h"
#include "retrieval/text/tokenizer.h"
#include "service/rpc/call_and_wait.h"

namespace contextd {
namespace {

struct Record {
  std::string label;
  std::string bytes;
};

// Each is its size and its label on a line, then its bytes.
std::vector<Record> ReadRecords() {
  std::vector<Record> records;
  for (size_t size = 0; std::cin >> size;) {
    Record& record = records.emplace_back(Record{.bytes = std::string(size, '\0')});
    std::getline(std::cin.ignore(), record.label).read(record.bytes.data(), static_cast<std::streamsize>(size));
  }
  return records;
}

double Micros(absl::FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

// One call at a time, as the benchmark makes them. Each method is given the request up to its first NUL.
void Echo(const std::map<std::string, std::function<void(absl::string_view)>>& methods) {
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
      .RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  std::cout << "127.0.0.1:" << port << "\n" << std::flush;
  void* tag = nullptr;
  for (bool ok = true; ok;) {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream(&context);
    grpc::ByteBuffer request;
    service.RequestCall(&context, &stream, queue.get(), queue.get(), &context);
    queue->Next(&tag, &ok);
    stream.Read(&request, &context);
    queue->Next(&tag, &ok);
    grpc::Slice bytes;
    const grpc::Status status = request.DumpToSingleSlice(&bytes);
    methods.at(context.method())(reinterpret_cast<const char*>(bytes.begin()));
    stream.WriteAndFinish(request, {}, status, &context);
    queue->Next(&tag, &ok);
  }
}

void Serve(const std::string& assets, const std::string& folder) {
  const auto embedder = Embedder::Load(assets + "/embedder").value();
  const auto store = OpenSqlite(folder).value();
  const auto run = [&](const char* sql, absl::Span<const Value> values) {
    (void)store->Change(CallContext(), [&](Transaction& txn) { return txn.Number(sql, values); }).value();
  };
  run("CREATE TABLE IF NOT EXISTS said (body BLOB)", {});
  const auto embed = [&](absl::string_view text) {
    CallContext call;
    embedder->Embed(call, text);
  };
  Echo({{"/Peer/Echo", [](absl::string_view) {}},
        {"/Peer/Commit", [&](absl::string_view text) { run("INSERT INTO said VALUES ($1)", {Blob{text}}); }},
        {"/Peer/Embed", embed}});
}

void Call(size_t threads) {
  const std::vector<Record> records = ReadRecords();
  std::vector<std::string> lines(records.size());
  const auto send = [&](size_t first) {
    grpc::ChannelArguments own_connection;
    own_connection.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    std::map<std::string, std::shared_ptr<grpc::Channel>> channels;
    for (size_t at = first; at < records.size(); at += threads) {
      const std::pair<std::string, std::string> target = absl::StrSplit(records[at].label, ' ');
      auto& channel = channels[target.first];
      if (!channel)
        channel = grpc::CreateCustomChannel(target.first, grpc::InsecureChannelCredentials(), own_connection);
      const grpc::Slice slice(records[at].bytes);
      grpc::ByteBuffer reply;
      grpc::Status status;
      const double micros = Micros([&] {
        grpc::ClientContext context;
        status = CallAndWait(channel, target.second, context, grpc::ByteBuffer(&slice, 1), reply);
      });
      lines[at] = status.ok() ? absl::StrCat(micros, " ", reply.Length()) : status.error_message();
    }
  };
  const double whole = Micros([&] {
    std::vector<std::jthread> clients(threads);
    for (size_t first = 0; first < threads; ++first) clients[first] = std::jthread(send, first);
  });
  for (const std::string& line : lines) std::cout << line << "\n";
  std::cout << whole << "\n";
}

void Count(const std::string& assets) {
  const auto tokenizer = Tokenizer::Load(assets, "o200k_base").value();
  for (const Record& record : ReadRecords()) {
    int tokens = 0;
    std::cout << Micros([&] { tokens = tokenizer->Count(record.bytes); }) << " " << tokens << "\n";
  }
}

// There are too few real sentences, so each vector is the sum of two sentences' embeddings. Prints each search's time
// and its recall@10, from each index in turn.
void Vectors(const std::string& assets, const std::vector<std::string>& sizes) {
  constexpr size_t kQueries = 500;
  constexpr size_t kFound = 10;
  const auto embedder = Embedder::Load(assets + "/embedder").value();
  std::vector<Vector> real;
  CallContext call;
  for (const Record& record : ReadRecords()) real.push_back(embedder->Embed(call, record.bytes));
  std::erase(real, "");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto mix = [&] {
    std::vector<float> sum(real[0].size() - sizeof(float));
    for (const float weight : {1.0F, 0.7F}) {
      const Vector& each = real[kQueries + (random() % (real.size() - kQueries))];
      float scale = 0;
      std::memcpy(&scale, each.data(), sizeof scale);
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += weight * scale * static_cast<int8_t>(each[sizeof scale + i]);
    }
    return Quantize(sum);
  };
  const auto any = [](int64_t) { return true; };
  for (const std::string& size : sizes) {
    VectorIndex graph;
    VectorIndex scan;
    for (int id = 0; id < std::stoi(size); ++id) {
      const Vector vector = mix();
      for (VectorIndex* index : {&graph, &scan}) index->Add(id, vector);
    }
    if (!graph.Link(graph.size()).ok()) std::abort();
    std::vector<std::pair<double, std::vector<Scored>>> results(kQueries);
    for (size_t i = 0; i < kQueries; ++i)
      results[i].first = Micros([&] { results[i].second = graph.Search(real[i], kFound, any); });
    for (size_t i = 0; i < kQueries; ++i) {
      const float least = scan.Search(real[i], kFound, any).back().score - 1e-6F;
      const auto right =
          std::ranges::count_if(results[i].second, [&](const Scored& hit) { return hit.score >= least; });
      std::cout << results[i].first << " " << static_cast<double>(right) / kFound << "\n";
    }
  }
}

}  // namespace
}  // namespace contextd

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As the server does.
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "echo") contextd::Serve(words.at(1), words.at(2));
  if (words.at(0) == "call") contextd::Call(std::stoul(words.at(1)));
  if (words.at(0) == "count") contextd::Count(words.at(1));
  if (words.at(0) == "vectors") contextd::Vectors(words.at(1), {words.begin() + 2, words.end()});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
