// Connects a game to a Sideline server, which chooses its agents' actions and learns from the results.
// Nothing here reports by exception, and nothing of gRPC or protobuf reaches the game's own code.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sideline/space.h"

namespace sideline {

// PEM text, not paths: a packaged game may have no files of its own.
struct Tls {
  std::string ca;         // who signed the server's certificate; empty trusts gRPC's usual roots
  std::string cert, key;  // the game's own, for a server that asks
};

struct Options {
  std::string address = "127.0.0.1:9900";
  std::string name;       // shown by `sideline status`
  bool realtime = false;  // never wait for the learner, which then drops what it cannot use
  std::string token;
  std::optional<Tls> tls;
  // How long the server may be away before the client gives up. Unset: for ever.
  std::optional<std::chrono::milliseconds> timeout;
  // Told, on the client's own thread, why it is waiting for the server.
  std::function<void(const std::string&)> log = [](const std::string& line) {
    std::fprintf(stderr, "%s\n", line.c_str());
  };
};

// The agents of one behavior and team, as named by Client::declare.
enum class Squad : uint32_t {};

enum class Status : uint8_t {
  running = 0,
  first = 1,             // starts an episode
  terminated = 2,        // nothing more can be earned
  truncated = 3,         // stopped from outside, as by a time limit; the observation is the final one
  truncated_unseen = 4,  // the same, where the final observation is not known
};

enum class Purpose : uint8_t { train = 0, evaluate = 1, explore = 2 };

// One leaf of an observation: bytes for an image, whole numbers for choices, and otherwise floats.
using Values = std::variant<std::vector<float>, std::vector<uint8_t>, std::vector<int32_t>>;

// One agent at one decision, or at the end of its episode.
struct Row {
  Squad squad{};
  int64_t agent = 0;  // any number that tells it from the squad's others
  Status status = Status::running;
  float reward = 0;                   // earned since the agent's last row
  std::vector<Values> observation{};  // one for each leaf of the space
  std::vector<uint8_t> mask{};        // the choices of all branches, end to end: 0 forbids. Empty allows all
  Purpose purpose = Purpose::train;   // the same throughout an episode
  int32_t group = 0;                  // shared by agents that succeed together; 0 is none
  float group_reward = 0;
};

struct Action {
  Squad squad{};
  int64_t agent = 0;
  std::vector<float> values;  // the action space's leaves, end to end, with choices as whole numbers
};

enum class Outcome {
  ok,
  invalid,  // the tick was not sent, and nothing has changed
  // The rest are final: every later tick gets the same answer.
  finished,     // the run has met its stop condition
  refused,      // the server will not have this game
  unavailable,  // the server was away for longer than Options::timeout
};

struct Answer {
  Outcome outcome = Outcome::ok;
  std::string message;            // for people, unless the outcome is ok
  std::vector<Action> actions{};  // one for each of the tick's rows that is not an ending, in their order

  explicit operator bool() const { return outcome == Outcome::ok; }
};

// Connects in the background, and again whenever the server has been away. Use it from one thread at a time.
class Client {
 public:
  explicit Client(Options options = {});
  // Says goodbye, which cuts the open episodes. Waits at most two seconds for the server to hear it.
  ~Client();
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;

  // Doesn't wait. If the server refuses the squad, the next answer says why.
  Squad declare(const std::string& behavior, const Space& observation, const Space& action, int32_t team = 0);

  // Sends the rows of the agents that decide or end now, and waits for their actions.
  [[nodiscard]] Answer step(const std::vector<Row>& tick);

  // `step` in two halves, neither of which waits. `send` takes no tick, and returns false, until `poll` has
  // given the last one's answer.
  bool send(const std::vector<Row>& tick);
  [[nodiscard]] std::optional<Answer> poll();

  // The `parameters` of the server's config, as last heard. They arrive before the first actions.
  std::map<std::string, double> parameters() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sideline
