// Turns a game's spaces and rows into the contract's messages, and the server's bytes into actions.
#pragma once

#include <string_view>

#include "sideline/client.h"
#include "sideline/v1/sideline.pb.h"

namespace sideline {

v1::Space encode(const Space& space);

inline bool is_step(const Row& row) { return row.status == Status::running || row.status == Status::first; }

// How one squad's rows lie in a block.
class Columns {
 public:
  Columns(std::string behavior, const Space& observation, const Space& action);

  // What is wrong with the row, if anything. The server would end the stream for it.
  std::optional<std::string> fault(const Row& row) const;
  // The row must have no fault.
  void append(const Row& row, int64_t tick, v1::Block& block) const;
  // Moves one action from the front of `bytes`. False if there are too few.
  bool take(std::string_view& bytes, Action& action) const;

 private:
  struct Leaf {
    Values type;  // empty, in the alternative that a row must use
    size_t size;
    std::vector<uint32_t> choices;  // how many each of its numbers offers, if they are choices
  };
  void add_observation(const Space& space);
  void add_action(const Space& space);

  std::string behavior_;
  std::vector<Leaf> leaves_;
  size_t action_width_ = 0;
  std::vector<uint32_t> branches_;
  size_t mask_width_ = 0;
};

}  // namespace sideline
