#include "sideline/client.h"

#include <algorithm>
#include <utility>

#include "columns.h"
#include "connection.h"

namespace sideline {

struct Client::State {
  explicit State(Options options) : connection(std::move(options)) {}

  std::optional<std::string> fault(const std::vector<Row>& rows) const;
  void send(const std::vector<Row>& rows);
  Answer answer(Connection::Reply reply);

  Connection connection;
  std::vector<Columns> squads;
  int64_t clock = 0;

  // Of the tick that has been sent, until its answer is taken.
  bool busy = false;
  std::optional<Answer> rejection;
  std::map<Squad, int> blocks;  // each squad's place in the message
  std::vector<Action> actions;  // still without their values
};

namespace {

uint32_t number(Squad squad) { return static_cast<uint32_t>(squad); }

}  // namespace

std::optional<std::string> Client::State::fault(const std::vector<Row>& rows) const {
  std::vector<std::pair<Squad, int64_t>> deciding;
  for (const Row& row : rows) {
    if (number(row.squad) >= squads.size()) {
      return "Agent " + std::to_string(row.agent) + " is in a squad that this client has not declared.";
    }
    if (auto fault = squads[number(row.squad)].fault(row)) return fault;
    if (is_step(row)) deciding.emplace_back(row.squad, row.agent);
  }
  std::sort(deciding.begin(), deciding.end());
  if (const auto twice = std::adjacent_find(deciding.begin(), deciding.end()); twice != deciding.end()) {
    return "Agent " + std::to_string(twice->second) + " decides twice in one tick.";
  }
  return std::nullopt;
}

void Client::State::send(const std::vector<Row>& rows) {
  busy = true;
  if (auto message = fault(rows)) {
    rejection = Answer{Outcome::invalid, *std::move(message)};
    return;
  }
  ++clock;
  blocks.clear();
  actions.clear();
  v1::Tick tick;
  for (const Row& row : rows) {
    const auto [block, is_new] = blocks.try_emplace(row.squad, tick.blocks_size());
    if (is_new) tick.add_blocks()->set_squad(number(row.squad));
    squads[number(row.squad)].append(row, clock, *tick.mutable_blocks(block->second));
    if (is_step(row)) actions.push_back({row.squad, row.agent, {}});
  }
  connection.send(std::move(tick));
}

Answer Client::State::answer(Connection::Reply reply) {
  busy = false;
  if (auto* last = std::get_if<Answer>(&reply)) return std::move(*last);

  const auto& bytes = std::get<v1::Actions>(reply).blocks();
  std::vector<std::string_view> unread(bytes.begin(), bytes.end());
  unread.resize(blocks.size());
  for (Action& action : actions) {
    if (!squads[number(action.squad)].take(unread[blocks[action.squad]], action)) {
      return {Outcome::refused, "The server answered a tick with too few actions."};
    }
  }
  return {Outcome::ok, {}, std::move(actions)};
}

Client::Client(Options options) : state_(std::make_unique<State>(std::move(options))) {}
Client::~Client() = default;
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;

Squad Client::declare(const std::string& behavior, const Space& observation, const Space& action,
                      int32_t team) {
  const Squad squad{static_cast<uint32_t>(state_->squads.size())};
  state_->squads.emplace_back(behavior, observation, action);

  v1::Declare declare;
  declare.set_squad(number(squad));
  declare.set_behavior(behavior);
  declare.set_team(team);
  *declare.mutable_spaces()->mutable_observation() = encode(observation);
  *declare.mutable_spaces()->mutable_action() = encode(action);
  state_->connection.declare(std::move(declare));
  return squad;
}

Answer Client::step(const std::vector<Row>& tick) {
  if (!send(tick)) return {Outcome::invalid, "A tick was sent, and poll() has not yet given its answer."};
  return state_->rejection ? *poll() : state_->answer(state_->connection.wait());
}

bool Client::send(const std::vector<Row>& tick) {
  if (state_->busy) return false;
  state_->send(tick);
  return true;
}

std::optional<Answer> Client::poll() {
  if (!state_->busy) return std::nullopt;
  if (state_->rejection) return state_->answer(*std::exchange(state_->rejection, std::nullopt));
  auto reply = state_->connection.poll();
  if (!reply) return std::nullopt;
  return state_->answer(*std::move(reply));
}

std::map<std::string, double> Client::parameters() const { return state_->connection.parameters(); }

}  // namespace sideline
