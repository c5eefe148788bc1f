// Calls the client as test_client.py asks, and prints each answer: `probe SCENE ADDRESS [OPTION=VALUE]...`
#include <cmath>
#include <iostream>
#include <thread>

#include "sideline/client.h"

using namespace sideline;
using Floats = std::vector<float>;

void print(const Answer& answer) {
  constexpr const char* outcomes[] = {"ok", "invalid", "finished", "refused", "unavailable"};
  std::cout << outcomes[static_cast<int>(answer.outcome)] << " " << answer.message;
  for (const Action& action : answer.actions) {
    std::cout << "[" << action.agent << ":";
    for (float value : action.values) std::cout << " " << value;
    std::cout << "]";
  }
  std::cout << std::endl;
}

std::vector<Row> plain_tick(Client& client, const std::string& behavior, uint32_t size = 2) {
  return {{client.declare(behavior, Space::box({size}), Space::discrete(1)),
           5,
           Status::first,
           0,
           {Floats(size)}}};
}

void once(Client& client) {
  print(client.step(plain_tick(client, "Plain")));
  for (const auto& [name, value] : client.parameters()) std::cout << name << "=" << value << "\n";
}

void misfit(Client& client) {
  print(client.step(plain_tick(client, "Misfit")));
  const auto tick = plain_tick(client, "Misfit", 3);
  print(client.step(tick));
  print(client.step(tick));
}

void bad_rows(Client& client) {
  const auto good = plain_tick(client, "Careless");
  std::vector<Row> bad(9, good[0]);  // the last is only a repeat
  bad[0].observation = {};
  bad[1].observation = {Floats(3)};
  bad[2].observation = {std::vector<uint8_t>(2)};
  bad[3].observation = {Floats{0, NAN}};
  bad[4].reward = INFINITY;
  bad[5].mask = {1, 1};
  bad[6].squad = Squad{9};
  bad[7].mask = {0};
  for (const Row& row : bad) print(client.step({good[0], row}));
  const Squad picky = client.declare("Picky", Space::multi_discrete({9, 2}), Space::multi_discrete({2, 2}));
  for (const int32_t choice : {-1, 2, 1}) {
    print(client.step({{picky, 6, Status::first, 0, {std::vector<int32_t>{8, choice}}, {0, 1, 0, 0}}}));
  }
  Row ending = bad[7];  // whose mask does not count
  ending.agent = 7;
  ending.status = Status::terminated;
  print(client.step({ending, good[0]}));
}

void every_space(Client& client) {
  const Space sees = Space::dict(
      {{"eye", Space::image(20, 24, 3)},
       {"near", Space::dict({{"foes", Space::entities(4, 2)}, {"keys", Space::multi_discrete({2, 5})}})}});
  const Space does =
      Space::dict({{"tool", Space::multi_discrete({50, 40})}, {"aim", Space::box({1}, {300}, {300})}});
  const Squad rich = client.declare("Rich", sees, does);
  const std::vector<Values> seen{std::vector<uint8_t>(20 * 24 * 3), Floats(8), std::vector<int32_t>{1, 4}};
  std::vector<uint8_t> mask(90);
  mask[17] = 1;
  mask[50 + 33] = 255;  // anything but 0 allows
  const Row free{rich, 1, Status::first, 0, seen}, masked{rich, 2, Status::first, 0, seen, mask};
  Row also_free = free;
  also_free.agent = 3;
  print(client.step({free, plain_tick(client, "Plain")[0], masked, also_free}));
}

void without_waiting(Client& client) {
  const auto tick = plain_tick(client, "Plain");
  std::cout << client.poll().has_value() << client.send(tick) << client.send(tick) << std::endl;
  print(client.step(tick));
  for (int frame = 1;; ++frame) {
    if (const auto answer = client.poll()) return print(*answer);
    if (frame == 20) std::cout << "20 frames have passed" << std::endl;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void leaves_early(Client& client) { client.send(plain_tick(client, "Plain")); }

int main(int argc, char** argv) {
  Options options;
  options.address = argv[2];
  options.log = nullptr;
  std::map<std::string, std::string> given;
  for (const std::string& option : std::vector<std::string>(argv + 3, argv + argc)) {
    given[option.substr(0, option.find('='))] = option.substr(option.find('=') + 1);
  }
  if (given.count("timeout")) options.timeout = std::chrono::milliseconds(std::stoi(given["timeout"]));
  if (given.count("ca")) options.tls = Tls{given["ca"], given["cert"], given["key"]};
  options.token = given["token"];

  const std::map<std::string, void (*)(Client&)> scenes{{"once", once},
                                                        {"misfit", misfit},
                                                        {"bad_rows", bad_rows},
                                                        {"every_space", every_space},
                                                        {"without_waiting", without_waiting},
                                                        {"leaves_early", leaves_early}};
  Client client(options);
  scenes.at(argv[1])(client);
}
