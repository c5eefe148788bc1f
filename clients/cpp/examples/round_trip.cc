// Times `step`, and prints each round trip in seconds: `round_trip ADDRESS AGENTS TICKS`.
#include <iostream>

#include "sideline/client.h"

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "Usage: round_trip ADDRESS AGENTS TICKS\n";
    return 2;
  }
  sideline::Options options;
  options.address = argv[1];
  sideline::Client client(options);
  const auto squad = client.declare("RoundTrip", sideline::Space::box({8}), sideline::Space::discrete(2));

  std::vector<sideline::Row> tick;
  for (int agent = 0; agent < std::stoi(argv[2]); ++agent) {
    tick.push_back({squad, agent, sideline::Status::first, 0, {std::vector<float>(8)}});
  }
  std::vector<std::chrono::duration<double>> trips(std::stoul(argv[3]));
  for (auto& trip : trips) {
    const auto start = std::chrono::steady_clock::now();
    const sideline::Answer answer = client.step(tick);
    trip = std::chrono::steady_clock::now() - start;
    if (!answer) {
      std::cerr << answer.message << "\n";
      return 1;
    }
    for (sideline::Row& row : tick) row.status = sideline::Status::running;
  }
  for (const auto& trip : trips) std::cout << trip.count() << "\n";
}
