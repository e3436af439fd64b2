#pragma once

#include <vector>

namespace visfit {

// Returns the elements of `items` at `indices`, in the order of `indices`.
template <typename T, typename Indices>
std::vector<T> GatherByIndex(const std::vector<T>& items, const Indices& indices) {
  std::vector<T> gathered_items;
  gathered_items.reserve(indices.size());
  for (const auto index : indices) gathered_items.push_back(items[index]);
  return gathered_items;
}

}  // namespace visfit
