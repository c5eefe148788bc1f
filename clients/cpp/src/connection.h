// One game's conversation with the server, kept up across as many streams as it takes.
#pragma once

#include <grpcpp/client_context.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "sideline/client.h"
#include "sideline/v1/sideline.grpc.pb.h"

namespace sideline {

// A stream has one thread to read it and one to write it, so the game's own thread never touches the network.
class Connection {
 public:
  // The server's actions, or the final answer that stands in their place.
  using Reply = std::variant<v1::Actions, Answer>;

  explicit Connection(Options options);
  ~Connection();

  // Squads must be numbered from 0, in the order of these calls.
  void declare(v1::Declare declare);
  // Numbers the tick's blocks. The last tick's reply must have been taken.
  void send(v1::Tick tick);
  std::optional<Reply> poll();
  Reply wait();
  std::map<std::string, double> parameters() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Message = std::shared_ptr<const v1::GameMessage>;
  using Stream = grpc::ClientReaderWriter<v1::GameMessage, v1::ServerMessage>;

  void keep_connected();
  grpc::Status converse(v1::Sideline::Stub& stub, grpc::ClientContext& context);
  void write(Stream& stream);
  // These need the mutex.
  void hear(v1::ServerMessage& message);
  void end(Outcome outcome, std::string message);
  std::optional<Reply> take_reply();
  std::optional<Clock::time_point> deadline() const;

  const Options options_;
  const v1::GameMessage hello_;

  mutable std::mutex mutex_;
  std::condition_variable to_write_, to_read_;

  std::vector<Message> declares_;
  std::vector<uint64_t> sequences_;  // the last number used, by squad
  Message tick_;                     // until it is answered
  int tick_writes_ = 0;              // how many streams have carried it
  bool tick_due_ = false;            // this stream has yet to
  std::optional<v1::Actions> actions_;
  std::map<std::string, double> parameters_;

  enum class Phase { away, greeting, welcomed } phase_ = Phase::away;
  grpc::ClientContext* context_ = nullptr;  // of the open stream
  Clock::time_point away_since_ = Clock::now();
  std::string away_because_;
  bool leaving_ = false;
  std::optional<Answer> end_;

  std::thread reader_;
};

}  // namespace sideline
