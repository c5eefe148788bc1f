#include "columns.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace sideline {
namespace {

using Kind = Space::Kind;

bool is_choice(const Space& leaf) { return leaf.kind == Kind::discrete || leaf.kind == Kind::multi_discrete; }

size_t count_numbers(const Space& leaf) {
  if (is_choice(leaf)) return leaf.sizes.size();
  return std::accumulate(leaf.sizes.begin(), leaf.sizes.end(), size_t{1}, std::multiplies<>());
}

std::string describe(const Values& type, size_t size) {
  constexpr const char* names[] = {" float", " uint8_t", " int32_t"};
  return std::to_string(size) + names[type.index()];
}

// The contract's bound. A NaN fails it too.
bool is_fit(float real) { return std::abs(real) <= 1e12f; }

bool all_fit(const Values& values) {
  const auto* reals = std::get_if<std::vector<float>>(&values);
  return !reals || std::all_of(reals->begin(), reals->end(), is_fit);
}

// The build refuses a big-endian target, so memory is already in the wire's order.
template <typename T>
void put(std::string* column, const T& value) {
  column->append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
void put(std::string* column, const std::vector<T>& values) {
  column->append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

}  // namespace

v1::Space encode(const Space& space) {
  v1::Space message;
  message.set_name(space.name);
  (is_choice(space) ? message.mutable_sizes() : message.mutable_shape())
      ->Add(space.sizes.begin(), space.sizes.end());
  switch (space.kind) {
    case Kind::box:
      message.mutable_low()->Add(space.low.begin(), space.low.end());
      message.mutable_high()->Add(space.high.begin(), space.high.end());
      break;
    case Kind::image:
      message.set_dtype(v1::Space::UINT8);
      message.set_layout(v1::Space::IMAGE_HWC);
      break;
    case Kind::entities:
      message.set_layout(v1::Space::ENTITIES);
      break;
    case Kind::discrete:
      message.set_kind(v1::Space::DISCRETE);
      break;
    case Kind::multi_discrete:
      message.set_kind(v1::Space::MULTI_DISCRETE);
      message.add_shape(static_cast<uint32_t>(space.sizes.size()));
      break;
    case Kind::dict:
      message.set_kind(v1::Space::DICT);
      for (const Space& part : space.parts) *message.add_parts() = encode(part);
      break;
  }
  return message;
}

Columns::Columns(std::string behavior, const Space& observation, const Space& action)
    : behavior_(std::move(behavior)) {
  add_observation(observation);
  add_action(action);
}

void Columns::add_observation(const Space& space) {
  if (space.kind == Kind::dict) {
    for (const Space& part : space.parts) add_observation(part);
    return;
  }
  Values type;
  if (space.kind == Kind::image) type = std::vector<uint8_t>();
  if (is_choice(space)) type = std::vector<int32_t>();
  leaves_.push_back({type, count_numbers(space), is_choice(space) ? space.sizes : std::vector<uint32_t>()});
}

void Columns::add_action(const Space& space) {
  if (space.kind == Kind::dict) {
    for (const Space& part : space.parts) add_action(part);
    return;
  }
  action_width_ += count_numbers(space);
  if (!is_choice(space)) return;
  branches_.insert(branches_.end(), space.sizes.begin(), space.sizes.end());
  mask_width_ += std::accumulate(space.sizes.begin(), space.sizes.end(), size_t{0});
}

std::optional<std::string> Columns::fault(const Row& row) const {
  using std::to_string;
  const auto has = [&](const std::string& what) {
    return "Agent " + to_string(row.agent) + " of behavior '" + behavior_ + "' has " + what + ".";
  };
  if (row.observation.size() != leaves_.size()) {
    return has(to_string(row.observation.size()) + " observations, but declared " +
               to_string(leaves_.size()));
  }
  for (size_t i = 0; i < leaves_.size(); ++i) {
    const Values& values = row.observation[i];
    const size_t size = std::visit([](const auto& vector) { return vector.size(); }, values);
    if (values.index() != leaves_[i].type.index() || size != leaves_[i].size) {
      return has(describe(values, size) + " in observation " + to_string(i) + ", but declared " +
                 describe(leaves_[i].type, leaves_[i].size));
    }
    if (!all_fit(values)) return has("a NaN or a number past 1e12 in observation " + to_string(i));
    for (size_t at = 0; at < leaves_[i].choices.size(); ++at) {
      const int64_t choice = std::get<std::vector<int32_t>>(values)[at], count = leaves_[i].choices[at];
      if (choice < 0 || choice >= count) {
        return has(to_string(choice) + " in observation " + to_string(i) + ", but declared 0 to " +
                   to_string(count - 1));
      }
    }
  }
  if (!is_fit(row.reward) || !is_fit(row.group_reward)) return has("a NaN or a number past 1e12 as a reward");
  if (row.mask.empty()) return std::nullopt;
  if (row.mask.size() != mask_width_) {
    return has("a mask of " + to_string(row.mask.size()) + ", but " + to_string(mask_width_) + " choices");
  }
  auto start = row.mask.begin();
  for (size_t branch = 0; is_step(row) && branch < branches_.size(); start += branches_[branch++]) {
    if (std::all_of(start, start + branches_[branch], std::logical_not<>())) {
      return has("a mask that forbids every choice of branch " + to_string(branch));
    }
  }
  return std::nullopt;
}

void Columns::append(const Row& row, int64_t tick, v1::Block& block) const {
  put(block.mutable_agent(), row.agent);
  put(block.mutable_status(), row.status);
  put(block.mutable_reward(), row.reward);
  put(block.mutable_purpose(), row.purpose);
  put(block.mutable_tick(), tick);
  put(block.mutable_group(), row.group);
  put(block.mutable_group_reward(), row.group_reward);

  int leaf = 0;
  for (const Values& values : row.observation) {
    if (leaf == block.observations_size()) block.add_observations();
    std::string* column = block.mutable_observations(leaf++);
    std::visit([&](const auto& vector) { put(column, vector); }, values);
  }

  // The column stays empty until some row has a mask. From then on, it covers every row.
  if (row.mask.empty() && block.mask().empty()) return;
  block.mutable_mask()->resize(block.status().size() * mask_width_ - row.mask.size(), 1);
  // The contract has only 0 and 1.
  for (const uint8_t allows : row.mask) block.mutable_mask()->push_back(allows != 0);
}

bool Columns::take(std::string_view& bytes, Action& action) const {
  const size_t size = action_width_ * sizeof(float);
  if (bytes.size() < size) return false;
  action.values.resize(action_width_);
  std::memcpy(action.values.data(), bytes.data(), size);
  bytes.remove_prefix(size);
  return true;
}

}  // namespace sideline
