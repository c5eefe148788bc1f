// Catch: in each of 64 courts a ball falls, and a paddle moves to meet it. A catch pays 1, and a miss
// nothing.
//
//   catch [ADDRESS]              plays as fast as the server answers
//   catch [ADDRESS] --realtime   plays at 60 frames a second, and never waits
#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <thread>
#include <utility>

#include "sideline/client.h"

using sideline::Space;
using sideline::Status;

class Game {
 public:
  explicit Game(sideline::Client& client)
      : squad_(client.declare("Paddle", Space::box({3}), Space::discrete(3))), courts_(64) {
    for (Court& court : courts_) serve(court);
  }

  // The endings since the last tick, then a decision for every paddle.
  std::vector<sideline::Row> take_tick() {
    for (size_t agent = 0; agent < courts_.size(); ++agent) {
      record(agent, courts_[agent].has_decided ? Status::running : Status::first, 0);
      courts_[agent].has_decided = true;
    }
    return std::exchange(rows_, {});
  }

  void steer(const std::vector<sideline::Action>& actions) {
    for (const auto& action : actions) courts_[action.agent].heading = action.values[0] - 1;
  }

  void advance() {
    for (size_t agent = 0; agent < courts_.size(); ++agent) {
      Court& court = courts_[agent];
      court.paddle = std::clamp(court.paddle + 0.15f * court.heading, -1.0f, 1.0f);
      if (--court.frames_left > 0) continue;
      // While the server is away, a whole rally can pass without a decision. That is no episode.
      if (court.has_decided) record(agent, Status::terminated, std::abs(court.ball - court.paddle) < 0.15f);
      serve(court);
    }
  }

 private:
  static constexpr int kFrames = 12;
  struct Court {
    float ball = 0, paddle = 0, heading = 0;
    int frames_left = kFrames;
    bool has_decided = false;
  };

  void serve(Court& court) { court = {std::uniform_real_distribution<float>(-1, 1)(random_)}; }

  void record(size_t agent, Status status, float reward) {
    const Court& court = courts_[agent];
    const std::vector<float> seen{court.paddle, court.ball - court.paddle,
                                  float(court.frames_left) / kFrames};
    rows_.push_back({squad_, static_cast<int64_t>(agent), status, reward, {seen}});
  }

  sideline::Squad squad_;
  std::vector<Court> courts_;
  std::vector<sideline::Row> rows_;
  std::mt19937 random_{0};
};

sideline::Answer play_in_step(sideline::Client& client, Game& game) {
  for (;;) {
    const sideline::Answer answer = client.step(game.take_tick());
    if (!answer) return answer;
    game.steer(answer.actions);
    game.advance();
  }
}

sideline::Answer play_in_real_time(sideline::Client& client, Game& game) {
  client.send(game.take_tick());
  for (auto frame = std::chrono::steady_clock::now();;) {
    std::this_thread::sleep_until(frame += std::chrono::microseconds(16'667));
    const std::optional<sideline::Answer> answer = client.poll();
    if (answer && !*answer) return *answer;
    if (answer) game.steer(answer->actions);
    game.advance();  // with no answer yet, the paddles keep their headings
    if (answer) client.send(game.take_tick());
  }
}

int main(int argc, char** argv) {
  sideline::Options options;
  options.name = "catch";
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument == "--realtime") {
      options.realtime = true;
    } else {
      options.address = argument;
    }
  }
  sideline::Client client(options);
  Game game(client);
  const sideline::Answer last =
      options.realtime ? play_in_real_time(client, game) : play_in_step(client, game);
  std::cerr << last.message << "\n";
  return last.outcome == sideline::Outcome::finished ? 0 : 1;
}
