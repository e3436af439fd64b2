#pragma once

#include <string>
#include <vector>

namespace visfit {

// A predefined condition on the statistics of an objective without data. Acceptance criteria refer
// to it by name.
struct NamedCriterion {
  std::string name;
  std::string condition;
  // An alias such as "B1". It is valid only in `accept`, because elsewhere it could be a parameter
  // name.
  std::string short_name;
};

const std::vector<NamedCriterion>& GetNamedCriteria();

}  // namespace visfit
