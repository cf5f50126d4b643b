#include "service/http/listener.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace contextd {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Socket = asio::ip::tcp::socket;

constexpr size_t kLongestHead = 32 << 10;
constexpr int kProbeSeconds = 10;
constexpr size_t kHeadRead = 4 << 10;
constexpr size_t kBodyRead = 64 << 10;
constexpr size_t kMostBacklog = 64 << 10;
// Beyond the open streams, for other requests and for idle connections.
constexpr size_t kSpareConnections = 1024;
// A client that is still sending would lose a refusal if the connection closed at once.
constexpr absl::Duration kLinger = absl::Seconds(2);
// A client finds new replicas only when it reconnects.
constexpr absl::Duration kLongestConnection = absl::Minutes(5);
// The limit on connections bounds the memory of bodies up to this size.
constexpr size_t kSmallBody = 32 << 10;
constexpr absl::Duration kRereadCertificates = absl::Seconds(5);

class Connection;

struct Shared {
  const HttpOptions options;
  EventLoop& loop;
  HttpHandler& handler;
  std::set<std::shared_ptr<Connection>> connections;
  bool draining = false;
  size_t arriving_bytes = 0;
};

// It always has a read waiting, which is how it learns that a client has hung up.
class Connection : public Responder, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& shared, Socket socket, asio::ssl::context* tls) : shared_(shared), socket_(std::move(socket)) {
    if (tls != nullptr) tls_.emplace(socket_, *tls);
  }

  void Begin() {
    Expire(absl::Seconds(shared_.options.idle_seconds));
    if (!tls_) return Read();
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](error_code error) { error ? self->Close() : self->Read(); });
  }

  bool is_idle() const { return state_ == State::kReading && !parser_; }

  void Close() {
    if (std::exchange(state_, State::kClosed) == State::kClosed) return;
    const std::shared_ptr<Connection> self = shared_from_this();
    error_code ignored;
    ignored = socket_.close(ignored);
    timer_.reset();
    Reserve(0);
    shared_.connections.erase(self);
    on_drained = nullptr;
    if (const std::function<void()> gone = std::exchange(on_gone, nullptr)) gone();
  }

  void Start(int status, const Headers& headers) override {
    Reserve(0);
    keep_alive_ &= !shared_.draining && absl::Now() - opened_ < kLongestConnection;
    bodiless_ |= status == 204 || status == 304;
    chunked_ = !bodiless_ && !is_old_ && FindHeader(headers, "Content-Length").empty();
    absl::StrAppend(&waiting_, "HTTP/1.1 ", status, " ",
                    std::string(http::obsolete_reason(http::int_to_status(status))), "\r\n");
    for (const Headers* group : {&headers, static_cast<const Headers*>(&standing_headers)}) {
      for (const auto& [name, value] : *group) absl::StrAppend(&waiting_, name, ": ", value, "\r\n");
    }
    absl::StrAppend(&waiting_, chunked_ ? "Transfer-Encoding: chunked\r\n" : "",
                    keep_alive_ ? "" : "Connection: close\r\n", "\r\n");
    Flush();
  }

  void Write(absl::string_view bytes) override {
    if (bytes.empty() || bodiless_) return;
    if (chunked_) absl::StrAppend(&waiting_, absl::Hex(bytes.size()), "\r\n");
    absl::StrAppend(&waiting_, bytes, chunked_ ? "\r\n" : "");
    Flush();
  }

  void Finish() override {
    if (chunked_) waiting_ += "0\r\n\r\n";
    End();
  }

  void Abort() override {
    keep_alive_ = false;
    End();
  }

  bool is_behind() const override { return waiting_.size() > kMostBacklog; }

 private:
  enum class State : uint8_t { kReading, kAnswering, kAnswered, kLingering, kClosed };

  void Expire(absl::Duration delay) {
    timer_ = shared_.loop.After(delay, [this] { Close(); });
  }

  // Whether there is room for this request's body to be so large.
  bool Reserve(size_t bytes) {
    shared_.arriving_bytes -= std::exchange(reserved_, 0);
    if (bytes <= kSmallBody) return true;
    // The last quarter is kept from the largest.
    const size_t most = shared_.options.max_arriving_bytes;
    if (shared_.arriving_bytes + bytes > (bytes > most / 128 ? most / 4 * 3 : most)) return false;
    shared_.arriving_bytes += reserved_ = bytes;
    return true;
  }

  void Read() {
    if (reading_ || state_ == State::kClosed || (state_ != State::kReading && input_.size() > kLongestHead)) return;
    reading_ = true;
    const auto done = [self = shared_from_this()](error_code error, size_t bytes) {
      self->reading_ = false;
      if (error || self->state_ == State::kClosed) return self->Close();
      if (self->state_ != State::kLingering) self->input_.append(self->piece_, 0, bytes);
      self->Parse();
    };
    piece_.resize(parser_ || state_ == State::kLingering ? kBodyRead : kHeadRead);
    piece_.shrink_to_fit();
    const asio::mutable_buffer room = asio::buffer(piece_);
    tls_ ? tls_->async_read_some(room, done) : socket_.async_read_some(room, done);
  }

  void Parse() {
    while (state_ == State::kReading && !input_.empty() && ParseSome()) {
    }
    Read();
  }

  // False if it needs more input.
  bool ParseSome() {
    if (!parser_) {
      parser_ = std::make_unique<http::request_parser<http::string_body>>();
      parser_->header_limit(kLongestHead);
      parser_->body_limit(static_cast<uint64_t>(shared_.options.max_request_mb) << 20);
      request_ = {};
      standing_headers.clear();
    }
    const bool had_head = parser_->is_header_done();
    error_code error;
    input_.erase(0, parser_->put(asio::buffer(input_), error));
    if (error == http::error::need_more && input_.size() <= kLongestHead) return false;
    if (!had_head) TakeHead();
    if (error == http::error::body_limit) {
      Refuse(shared_.handler.Refusal(request_, 413,
                                     absl::StrCat("the body is over ", shared_.options.max_request_mb, " MB")));
    } else if (error == http::error::header_limit || error == http::error::need_more) {
      Refuse(shared_.handler.Refusal(request_, 431, "the headers are over 32 KB"));
    } else if (error) {
      Refuse(shared_.handler.Refusal(request_, 400, "not an HTTP/1.1 request: " + error.message()));
    } else if (std::optional<HttpReply> refusal = had_head ? std::nullopt : shared_.handler.Screen(request_)) {
      Refuse(*std::move(refusal));
    } else if (!Reserve(std::max<size_t>(parser_->content_length().value_or(0), parser_->get().body().size()))) {
      Refuse(shared_.handler.Refusal(request_, 429, "too many large requests are in flight; see --max_flight_mb"));
    } else if (parser_->is_done()) {
      Dispatch();
    } else {
      Expire(absl::Seconds(shared_.options.idle_seconds));
      if (!had_head && absl::EqualsIgnoreCase(request_.Header("Expect"), "100-continue"))
        waiting_ += "HTTP/1.1 100 Continue\r\n\r\n";
      Flush();
    }
    return true;
  }

  void TakeHead() {
    const auto& head = parser_->get();
    error_code ignored;
    const auto peer = socket_.remote_endpoint(ignored);
    request_.peer = absl::StrCat(peer.address().to_string(), ":", peer.port());
    request_.method = std::string(head.method_string());
    request_.target = std::string(head.target());
    request_.headers.clear();
    for (const auto& field : head) request_.headers.emplace_back(field.name_string(), field.value());
    is_old_ = head.version() < 11;
    keep_alive_ = head.keep_alive() && !is_old_;
    bodiless_ = request_.method == "HEAD";
    standing_headers = shared_.handler.StandingHeaders(request_);
  }

  void Refuse(HttpReply reply) {
    state_ = State::kAnswering;
    keep_alive_ = false;
    parser_.reset();
    Send(std::move(reply));
  }

  void Dispatch() {
    state_ = State::kAnswering;
    request_.body = std::move(parser_->get().body());
    parser_.reset();
    input_.shrink_to_fit();
    timer_.reset();
    shared_.handler.Handle(std::exchange(request_, {}), shared_from_this());
  }

  void End() {
    on_gone = on_drained = nullptr;
    if (state_ == State::kAnswering) state_ = State::kAnswered;
    Flush();
  }

  void Flush() {
    if (state_ == State::kClosed) waiting_.clear();
    if (!writing_.empty() || state_ == State::kClosed) return;
    if (waiting_.empty()) {
      if (state_ == State::kAnswering) timer_.reset();
      if (state_ == State::kAnswered) Next();
      return;
    }
    writing_ = std::exchange(waiting_, {});
    Expire(absl::Seconds(shared_.options.idle_seconds));
    const auto done = [self = shared_from_this()](error_code error, size_t /*bytes*/) {
      if (error) return self->Close();
      std::string().swap(self->writing_);
      self->Flush();
      if (const std::function<void()> drained = self->on_drained) drained();
    };
    tls_ ? asio::async_write(*tls_, asio::buffer(writing_), done)
         : asio::async_write(socket_, asio::buffer(writing_), done);
  }

  void Next() {
    const bool stays = keep_alive_ && !shared_.draining;
    state_ = stays ? State::kReading : State::kLingering;
    Expire(stays ? absl::Seconds(shared_.options.idle_seconds) : kLinger);
    if (!stays) {
      error_code ignored;
      ignored = socket_.shutdown(Socket::shutdown_send, ignored);
      input_.clear();
    }
    shared_.loop.Post([self = shared_from_this()] { self->Parse(); });
  }

  Shared& shared_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  EventLoop::Handle timer_;
  State state_ = State::kReading;
  const absl::Time opened_ = absl::Now();
  size_t reserved_ = 0;
  // The bytes that are being read, and those that await the parser.
  std::string piece_;
  std::string input_;
  bool reading_ = false;
  std::unique_ptr<http::request_parser<http::string_body>> parser_;
  HttpRequest request_;
  bool keep_alive_ = false;
  bool is_old_ = false;
  bool bodiless_ = false;
  bool chunked_ = false;
  // The bytes that are being written, and those behind them.
  std::string writing_;
  std::string waiting_;
};

absl::StatusOr<std::unique_ptr<asio::ssl::context>> LoadTls(const HttpOptions& options) {
  auto tls = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  error_code error;
  error = tls->use_certificate_chain_file(options.cert_file, error);
  if (!error) error = tls->use_private_key_file(options.key_file, asio::ssl::context::pem, error);
  if (!error && !options.client_ca_file.empty()) {
    tls->set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
    // A resumed session would skip the check of a certificate.
    SSL_CTX_set_num_tickets(tls->native_handle(), 0);
    SSL_CTX_set_options(tls->native_handle(), SSL_OP_NO_TICKET);
    error = tls->load_verify_file(options.client_ca_file, error);
  }
  if (error) return Invalid("--tls_cert_file: ", error.message());
  return tls;
}

class TcpListener : public Listener {
 public:
  TcpListener(const HttpOptions& options, EventLoop& loop, HttpHandler& handler)
      : shared_{options, loop, handler}, acceptor_(loop.context()) {}

  absl::Status Bind() {
    const std::string& address = shared_.options.listen;
    if (!shared_.options.cert_file.empty()) {
      ASSIGN_OR_RETURN(tls_, LoadTls(shared_.options));
    }
    const size_t colon = address.rfind(':');
    const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
    try {
      const auto found = asio::ip::tcp::resolver(shared_.loop.context())
                             .resolve(host == "localhost" ? "127.0.0.1" : host, address.substr(colon + 1));
      acceptor_ = {shared_.loop.context(), found.begin()->endpoint()};
      port_ = acceptor_.local_endpoint().port();
    } catch (const boost::system::system_error&) {
      return absl::UnavailableError(absl::StrCat("--http_listen: cannot listen on ", address, "; is the port in use?"));
    }
    shared_.loop.Post([this] { Accept(); });
    return absl::OkStatus();
  }

  int port() const override { return port_; }

  void Drain(absl::Duration patience) override {
    const absl::Time deadline = absl::Now() + patience;
    for (bool done = false; !done; absl::SleepFor(absl::Milliseconds(10))) {
      shared_.loop.RunAndWait([&] {
        shared_.draining = true;
        pause_.reset();
        error_code ignored;
        ignored = acceptor_.close(ignored);
        for (const std::shared_ptr<Connection>& connection : std::set(shared_.connections)) {
          if (connection->is_idle() || absl::Now() > deadline) connection->Close();
        }
        done = shared_.connections.empty();
      });
    }
  }

 private:
  void Accept() {
    acceptor_.async_accept([this](error_code error, Socket socket) {
      if (shared_.draining) return;
      if (error) {  // Most likely no descriptor is left.
        pause_ = shared_.loop.After(absl::Milliseconds(100), [this] { Accept(); });
        return;
      }
      if (shared_.connections.size() < shared_.options.max_streams + kSpareConnections) {
        error = socket.set_option(asio::ip::tcp::no_delay(true), error);
        // It notices a client that has vanished while its provider is silent.
        error = socket.set_option(asio::socket_base::keep_alive(true), error);
        for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL})
          setsockopt(socket.native_handle(), IPPROTO_TCP, option, &kProbeSeconds, sizeof kProbeSeconds);
        (*shared_.connections.insert(std::make_shared<Connection>(shared_, std::move(socket), Tls())).first)->Begin();
      }
      Accept();
    });
  }

  // While the files are being renewed, the last good ones serve.
  asio::ssl::context* Tls() {
    if (tls_ && absl::Now() - loaded_ > kRereadCertificates) {
      loaded_ = absl::Now();
      if (auto renewed = LoadTls(shared_.options); renewed.ok()) tls_ = *std::move(renewed);
    }
    return tls_.get();
  }

  Shared shared_;
  asio::ip::tcp::acceptor acceptor_;
  int port_ = 0;
  std::unique_ptr<asio::ssl::context> tls_;
  absl::Time loaded_ = absl::Now();
  EventLoop::Handle pause_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const HttpOptions& options, EventLoop& loop,
                                                         HttpHandler& handler) {
  auto listener = std::make_unique<TcpListener>(options, loop, handler);
  RETURN_IF_ERROR(listener->Bind());
  return listener;
}

}  // namespace contextd
