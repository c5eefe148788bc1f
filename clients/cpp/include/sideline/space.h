// What an agent observes, and what it can do.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace sideline {

// A tree, whose leaves count depth first, in declared order. Make one with the functions below.
struct Space {
  enum class Kind { box, image, entities, discrete, multi_discrete, dict };

  Kind kind = Kind::box;
  std::vector<uint32_t> sizes;  // the shape, or for choices how many each offers
  std::vector<double> low, high;
  std::vector<Space> parts;
  std::string name;  // within a dict

  // Floats. An action stays within its bounds: one for each element, one for all, or none.
  static Space box(std::vector<uint32_t> shape, std::vector<double> low = {}, std::vector<double> high = {}) {
    return {Kind::box, std::move(shape), std::move(low), std::move(high), {}, {}};
  }

  // Bytes, row by row, with each pixel's channels together. Observations only.
  static Space image(uint32_t height, uint32_t width, uint32_t channels) {
    return {Kind::image, {height, width, channels}, {}, {}, {}, {}};
  }

  // Floats for up to `count` things, in any order, padded with zeros. Observations only.
  static Space entities(uint32_t count, uint32_t features) {
    return {Kind::entities, {count, features}, {}, {}, {}, {}};
  }

  // One choice, from 0 to size - 1.
  static Space discrete(uint32_t size) { return {Kind::discrete, {size}, {}, {}, {}, {}}; }

  // A choice for each of the sizes.
  static Space multi_discrete(std::vector<uint32_t> sizes) {
    return {Kind::multi_discrete, std::move(sizes), {}, {}, {}, {}};
  }

  static Space dict(std::vector<std::pair<std::string, Space>> parts) {
    Space space{Kind::dict, {}, {}, {}, {}, {}};
    for (auto& [name, part] : parts) {
      part.name = std::move(name);
      space.parts.push_back(std::move(part));
    }
    return space;
  }
};

}  // namespace sideline
