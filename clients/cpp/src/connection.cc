#include "connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <random>
#include <utility>

namespace sideline {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstPause = 50ms;
constexpr auto kLongestPause = 1000ms;
constexpr auto kGoodbyeWait = 2s;

std::shared_ptr<grpc::Channel> open_channel(const Options& options) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // it would keep copies, for what the contract does better
  // Without pings, a network that drops everything would look like a slow learner, for ever.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 20'000);  // which newer versions go by
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // The channel has a backoff of its own, which would grow to two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, static_cast<int>(kLongestPause.count()));
  const auto& tls = options.tls;
  const auto credentials =
      tls ? grpc::SslCredentials({tls->ca, tls->key, tls->cert}) : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(options.address, credentials, arguments);
}

v1::GameMessage make_hello(const Options& options) {
  v1::GameMessage message;
  v1::Hello& hello = *message.mutable_hello();
  std::random_device random;
  for (int i = 0; i < 32; ++i) hello.mutable_game_id()->push_back("0123456789abcdef"[random() % 16]);
  hello.set_name(options.name);
  hello.set_realtime(options.realtime);
  return message;
}

// gRPC would abort the process for these.
std::optional<std::string> fault(const Options& options) {
  if (std::any_of(options.token.begin(), options.token.end(), [](char c) { return c < ' ' || c > '~'; })) {
    return "The token must be printable ASCII. Does it end with a line break?";
  }
  if (options.tls && options.tls->cert.empty() != options.tls->key.empty()) {
    return "A certificate and its key go together. Give both, or neither.";
  }
  return std::nullopt;
}

bool is_absence(const grpc::Status& status) {
  const grpc::StatusCode code = status.error_code();
  return code == grpc::OK || code == grpc::UNAVAILABLE || code == grpc::CANCELLED || code == grpc::UNKNOWN;
}

}  // namespace

Connection::Connection(Options options) : options_(std::move(options)), hello_(make_hello(options_)) {
  if (auto message = fault(options_)) {
    end(Outcome::refused, *std::move(message));
  } else {
    reader_ = std::thread([this] { keep_connected(); });
  }
}

Connection::~Connection() {
  {
    std::unique_lock lock(mutex_);
    leaving_ = true;
    to_write_.notify_all();
    to_read_.wait_for(lock, kGoodbyeWait, [&] { return phase_ != Phase::welcomed; });
    end(Outcome::finished, "The game has left.");
  }
  if (reader_.joinable()) reader_.join();
}

// ---- The game's thread ----

void Connection::declare(v1::Declare declare) {
  auto message = std::make_shared<v1::GameMessage>();
  *message->mutable_declare() = std::move(declare);
  std::lock_guard lock(mutex_);
  declares_.push_back(std::move(message));
  sequences_.push_back(0);
  to_write_.notify_all();
}

void Connection::send(v1::Tick tick) {
  auto message = std::make_shared<v1::GameMessage>();
  {
    std::lock_guard lock(mutex_);
    for (v1::Block& block : *tick.mutable_blocks()) block.set_sequence(++sequences_[block.squad()]);
    *message->mutable_tick() = std::move(tick);
    tick_ = std::move(message);
    tick_writes_ = 0;
    tick_due_ = true;
  }
  to_write_.notify_all();
}

std::optional<Connection::Reply> Connection::poll() {
  std::lock_guard lock(mutex_);
  return take_reply();
}

Connection::Reply Connection::wait() {
  std::unique_lock lock(mutex_);
  for (;;) {
    if (auto reply = take_reply()) return *std::move(reply);
    if (const auto until = deadline()) {
      to_read_.wait_until(lock, *until);
    } else {
      to_read_.wait(lock);
    }
  }
}

std::map<std::string, double> Connection::parameters() const {
  std::lock_guard lock(mutex_);
  return parameters_;
}

std::optional<Connection::Reply> Connection::take_reply() {
  if (actions_) return *std::exchange(actions_, std::nullopt);
  if (const auto until = deadline(); until && Clock::now() >= *until) {
    end(Outcome::unavailable, "No Sideline server answers at " + options_.address + ". " + away_because_);
  }
  if (end_) return *end_;
  return std::nullopt;
}

std::optional<Connection::Clock::time_point> Connection::deadline() const {
  if (phase_ == Phase::welcomed || !options_.timeout) return std::nullopt;
  return away_since_ + *options_.timeout;
}

void Connection::end(Outcome outcome, std::string message) {
  if (!end_) end_ = Answer{outcome, std::move(message)};
  if (context_) context_->TryCancel();
  to_read_.notify_all();
}

// ---- The reading thread ----

void Connection::keep_connected() {
  // Made here, since loading certificates would cost the game a frame.
  const auto stub = v1::Sideline::NewStub(open_channel(options_));
  auto pause = kFirstPause;
  std::unique_lock lock(mutex_);
  while (!end_ && !leaving_) {
    grpc::ClientContext context;
    if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
    context_ = &context;
    phase_ = Phase::greeting;
    tick_due_ = tick_ != nullptr;

    lock.unlock();
    const grpc::Status status = converse(*stub, context);
    lock.lock();

    context_ = nullptr;
    if (!is_absence(status)) end(Outcome::refused, status.error_message());
    if (end_ || leaving_) return;

    const bool is_news = away_because_.empty();
    away_because_ = status.error_message().empty() ? "The stream ended." : status.error_message();
    if (is_news && options_.log) {
      const std::string line = "Waiting for the server at " + options_.address + ": " + away_because_;
      lock.unlock();
      options_.log(line);
      lock.lock();
    }
    pause = is_news ? kFirstPause : std::min(2 * pause, kLongestPause);
    to_read_.wait_for(lock, pause, [&] { return end_.has_value(); });
  }
}

grpc::Status Connection::converse(v1::Sideline::Stub& stub, grpc::ClientContext& context) {
  const auto stream = stub.Play(&context);
  std::thread writer([&] { write(*stream); });
  for (v1::ServerMessage message; stream->Read(&message);) {
    if (!message.warning().empty() && options_.log) options_.log(message.warning());
    {
      std::lock_guard lock(mutex_);
      hear(message);
    }
    to_read_.notify_all();
  }
  {
    std::lock_guard lock(mutex_);
    if (phase_ == Phase::welcomed) away_since_ = Clock::now();
    phase_ = Phase::away;
  }
  to_write_.notify_all();
  to_read_.notify_all();
  writer.join();
  return stream->Finish();
}

void Connection::hear(v1::ServerMessage& message) {
  const auto keep = [&](const v1::Settings& settings) {
    parameters_ = {settings.parameters().begin(), settings.parameters().end()};
  };
  if (message.has_actions() && tick_) {
    // The server may have on record an answer that never arrived. A gap tells the learner not to trust it.
    if (tick_writes_ > 1) {
      for (const v1::Block& block : tick_->tick().blocks()) ++sequences_[block.squad()];
    }
    tick_.reset();
    tick_due_ = false;
    actions_ = std::move(*message.mutable_actions());
  } else if (message.has_welcome()) {
    keep(message.welcome().settings());
    phase_ = Phase::welcomed;
    away_because_.clear();
    to_write_.notify_all();
  } else if (message.has_settings()) {
    keep(message.settings());
  } else if (message.has_finished()) {
    end(Outcome::finished, message.finished().reason());
  }
}

// ---- The writing thread ----

// A write that fails needs no handling: the reader learns of it too, with the reason.
void Connection::write(Stream& stream) {
  stream.Write(hello_);
  for (size_t declared = 0;;) {
    std::unique_lock lock(mutex_);
    to_write_.wait(lock, [&] {
      const bool has_work = declared < declares_.size() || tick_due_ || leaving_;
      return phase_ == Phase::away || (phase_ == Phase::welcomed && has_work);
    });
    if (phase_ == Phase::away) return;

    Message next;
    if (declared < declares_.size()) {
      next = declares_[declared++];
    } else if (std::exchange(tick_due_, false)) {
      next = tick_;
      ++tick_writes_;
    } else {
      break;
    }
    lock.unlock();
    stream.Write(*next);
  }
  v1::GameMessage goodbye;
  goodbye.mutable_goodbye();
  stream.WriteLast(goodbye, {});
}

}  // namespace sideline
