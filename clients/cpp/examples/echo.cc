// The game that the conformance check asks for, which docs/protocol.md describes: `echo ADDRESS TOKEN`.
#include <iostream>

#include "sideline/client.h"

using sideline::Space;
using sideline::Status;

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: echo ADDRESS TOKEN\n";
    return 2;
  }
  sideline::Options options;
  options.address = argv[1];
  options.token = argv[2];
  sideline::Client client(options);

  const Space sees = Space::dict({{"played", Space::box({3})}, {"age", Space::discrete(4)}});
  const Space does = Space::dict({{"move", Space::box({2}, {-1}, {1})}, {"jump", Space::discrete(3)}});

  struct Agent {
    sideline::Squad squad;
    int64_t id;
    int32_t life;
    Status ending;
    int32_t age = 0;
    std::vector<float> played{0, 0, 0};
  };
  const sideline::Squad home = client.declare("Echo", sees, does, 0),
                        away = client.declare("Echo", sees, does, 1);
  std::vector<Agent> agents{{home, 7, 2, Status::terminated},
                            {home, int64_t{1} << 40, 3, Status::truncated},
                            {away, 7, 3, Status::terminated}};

  for (int ticks = 0; ticks < 12; ++ticks) {
    std::vector<sideline::Row> tick;
    for (Agent& agent : agents) {
      const auto record = [&](Status status) {
        tick.push_back(
            {agent.squad, agent.id, status, agent.played[0], {agent.played, std::vector{agent.age}}});
      };
      if (agent.age == agent.life) {
        record(agent.ending);
        agent.age = 0;
      }
      record(agent.age == 0 ? Status::first : Status::running);
    }
    const sideline::Answer answer = client.step(tick);
    if (!answer) {
      std::cerr << answer.message << "\n";
      return answer.outcome == sideline::Outcome::finished ? 0 : 1;
    }
    for (size_t i = 0; i < agents.size(); ++i) {
      agents[i].played = answer.actions[i].values;
      ++agents[i].age;
    }
  }
}
