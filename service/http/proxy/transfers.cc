#include "service/http/proxy/transfers.h"

#include <curl/curl.h>
#include <sys/epoll.h>

#include <array>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace contextd {
namespace {

constexpr int64_t kConnectSeconds = 15;
// The least that libcurl takes. Each open stream holds one.
constexpr int64_t kUploadBuffer = 16 << 10;

int WatchSocket(CURL* /*transfer*/, curl_socket_t socket, int what, void* sockets, void* /*unused*/) {
  const int set = *static_cast<const int*>(sockets);
  epoll_event event{
      .events = ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
      .data = {.fd = socket}};
  if (what == CURL_POLL_REMOVE) {
    epoll_ctl(set, EPOLL_CTL_DEL, socket, nullptr);
  } else if (epoll_ctl(set, EPOLL_CTL_MOD, socket, &event) != 0) {
    epoll_ctl(set, EPOLL_CTL_ADD, socket, &event);
  }
  return 0;
}

absl::Status StatusOf(CURLcode result) {
  if (result == CURLE_OK) return absl::OkStatus();
  if (result == CURLE_WRITE_ERROR) return absl::CancelledError("no longer needed");
  return {result == CURLE_OPERATION_TIMEDOUT ? absl::StatusCode::kDeadlineExceeded : absl::StatusCode::kUnavailable,
          curl_easy_strerror(result)};
}

}  // namespace

struct Transfers::Transfer {
  static size_t Upload(char* to, size_t /*one*/, size_t room, void* data) {
    Transfer& self = *static_cast<Transfer*>(data);
    if (!self.request.body) return 0;
    const size_t bytes = self.request.body->copy(to, room, self.uploaded);
    self.uploaded += bytes;
    return bytes;
  }

  // A kept connection may turn out to be dead, and then the request starts again on another.
  static int Rewind(void* data, curl_off_t offset, int /*origin*/) {
    static_cast<Transfer*>(data)->uploaded = offset;
    return CURL_SEEKFUNC_OK;
  }

  static size_t TakeHeader(const char* bytes, size_t /*one*/, size_t size, void* data) {
    Transfer& self = *static_cast<Transfer*>(data);
    const absl::string_view line = absl::StripAsciiWhitespace({bytes, size});
    if (self.begun) return size;
    if (const size_t colon = line.find(':'); colon != absl::string_view::npos && !absl::StartsWith(line, "HTTP/"))
      self.reply_headers.emplace_back(line.substr(0, colon), absl::StripLeadingAsciiWhitespace(line.substr(colon + 1)));
    if (!line.empty()) return size;
    int64_t status = 0;
    curl_easy_getinfo(self.easy.get(), CURLINFO_RESPONSE_CODE, &status);
    Headers headers = std::exchange(self.reply_headers, {});
    if (status < 200) return size;
    self.begun = true;
    if (self.request.body && self.uploaded == self.request.body->size()) self.request.body.reset();
    return self.receiver->OnHead(static_cast<int>(status), std::move(headers)) ? size : 0;
  }

  static size_t TakeData(const char* bytes, size_t /*one*/, size_t size, void* data) {
    return static_cast<Transfer*>(data)->receiver->OnData({bytes, size}) ? size : CURL_WRITEFUNC_PAUSE;
  }

  Request request;
  std::shared_ptr<Receiver> receiver;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> header_list{curl_slist_append(nullptr, "Expect:"),
                                                                          curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
  size_t uploaded = 0;
  Headers reply_headers;
  bool begun = false;
};

Transfers::Transfers(EventLoop& loop, absl::Duration idle)
    : loop_(loop),
      idle_(idle),
      sockets_(epoll_create1(EPOLL_CLOEXEC)),
      watch_(loop.Watch(sockets_, [this] { DriveReady(); })),
      multi_(curl_multi_init()) {
  const curl_multi_timer_callback set_timer = [](CURLM* /*multi*/, int64_t milliseconds, void* data) {
    Transfers* self = static_cast<Transfers*>(data);
    self->timer_ =
        milliseconds < 0
            ? nullptr
            : self->loop_.After(absl::Milliseconds(milliseconds), [self] { self->Drive(CURL_SOCKET_TIMEOUT, 0); });
    return 0;
  };
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &WatchSocket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, &sockets_);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, set_timer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, int64_t{256});
}

Transfers::~Transfers() {
  while (!transfers_.empty()) Cancel(*transfers_.begin()->first);
  curl_multi_cleanup(multi_);
}

void Transfers::Configure(Transfer& transfer) const {
  const Request& request = transfer.request;
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(transfer.easy.get(), option, value); };
  const auto add = [&](const std::string& line) { curl_slist_append(transfer.header_list.get(), line.c_str()); };
  for (const auto& [name, value] : request.headers) {
    if (!absl::EqualsIgnoreCase(name, "Content-Length"))
      add(value.empty() ? name + ";" : absl::StrCat(name, ": ", value));
  }
  for (const char* unasked : {"Accept", "Content-Type"}) {
    if (FindHeader(request.headers, unasked).empty()) add(absl::StrCat(unasked, ":"));
  }
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_HTTPHEADER, transfer.header_list.get());
  // With HTTP/2, a stream that waits for a slow client would be buffered without bound.
  set(CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, absl::ToInt64Seconds(idle_));
  set(CURLOPT_UPLOAD_BUFFERSIZE, kUploadBuffer);
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, authorities);
  if (!request.body->empty() || request.method == "POST") {
    set(CURLOPT_POST, 1L);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
  }
  if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_READFUNCTION, &Transfer::Upload);
  set(CURLOPT_SEEKFUNCTION, &Transfer::Rewind);
  set(CURLOPT_HEADERFUNCTION, &Transfer::TakeHeader);
  set(CURLOPT_WRITEFUNCTION, &Transfer::TakeData);
  for (const CURLoption data :
       {CURLOPT_READDATA, CURLOPT_SEEKDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_PRIVATE})
    set(data, &transfer);
}

void Transfers::Start(Request request, std::shared_ptr<Receiver> receiver) {
  std::unique_ptr<Transfer>& transfer = transfers_[receiver.get()] = std::make_unique<Transfer>();
  transfer->request = std::move(request);
  transfer->receiver = std::move(receiver);
  Configure(*transfer);
  curl_multi_add_handle(multi_, transfer->easy.get());
}

void Transfers::Resume(const Receiver& receiver) {
  if (const auto found = transfers_.find(&receiver); found != transfers_.end())
    curl_easy_pause(found->second->easy.get(), CURLPAUSE_CONT);
}

void Transfers::Cancel(const Receiver& receiver) {
  if (const auto taken = transfers_.extract(&receiver)) curl_multi_remove_handle(multi_, taken.mapped()->easy.get());
}

void Transfers::DriveReady() {
  std::array<epoll_event, 64> ready{};
  const int count = epoll_wait(sockets_, ready.data(), ready.size(), 0);
  for (int i = 0; i < count; ++i) {
    const uint32_t events = ready.at(i).events;
    Drive(ready.at(i).data.fd,
          ((events & ~EPOLLOUT) != 0 ? CURL_CSELECT_IN : 0) | ((events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
  }
}

void Transfers::Drive(int socket, int events) {
  int left = 0;
  curl_multi_socket_action(multi_, socket, events, &left);
  while (const CURLMsg* ended = curl_multi_info_read(multi_, &left)) {
    Transfer* transfer = nullptr;
    curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &transfer);
    const absl::Status status = StatusOf(ended->data.result);
    const std::shared_ptr<Receiver> receiver = transfer->receiver;
    Cancel(*receiver);
    receiver->OnEnd(status);
  }
}

}  // namespace contextd
