#include "optimizers/feasibility/connected_components.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>

#include "optimizers/base/student_t_mixture.h"

namespace visfit {
namespace {

using DisjointSets = boost::disjoint_sets_with_storage<>;

struct Edge {
  double squared_distance;
  size_t a;
  size_t b;

  auto operator<=>(const Edge&) const = default;
};

// Runs Kruskal's algorithm in batches. Each batch holds the shortest edges that would all be needed
// if they were feasible. Two sets are considered disconnected after `kMaxFailureCount` edges
// between them prove infeasible.
DisjointSets ConnectNodes(const FeasibilitySampler& sampler,
                          const std::vector<FeasibilitySample>& nodes) {
  constexpr int kMaxFailureCount = 12;
  std::vector<Edge> edges;
  for (size_t a = 0; a < nodes.size(); ++a) {
    for (size_t b = 0; b < a; ++b)
      edges.push_back({ComputeSquaredDistance(nodes[a].unit_point, nodes[b].unit_point), a, b});
  }
  std::ranges::sort(edges);
  DisjointSets sets(nodes.size());
  const auto find_roots = [&](const Edge& edge) -> std::pair<size_t, size_t> {
    return std::minmax({sets.find_set(edge.a), sets.find_set(edge.b)});
  };
  for (std::vector<Edge> failed_edges;
       !edges.empty() && failed_edges.size() < 4 * nodes.size() + 50;) {
    std::map<std::pair<size_t, size_t>, int> failure_counts;
    for (const Edge& edge : failed_edges) ++failure_counts[find_roots(edge)];
    DisjointSets speculative_sets = sets;
    std::vector<Edge> batch;
    std::erase_if(edges, [&](const Edge& edge) {
      const std::pair<size_t, size_t> roots = find_roots(edge);
      if (roots.first == roots.second) return true;
      if (speculative_sets.find_set(edge.a) == speculative_sets.find_set(edge.b)) return false;
      if (const auto count_entry = failure_counts.find(roots);
          count_entry != failure_counts.end() && count_entry->second >= kMaxFailureCount)
        return false;
      speculative_sets.union_set(edge.a, edge.b);
      batch.push_back(edge);
      return true;
    });
    if (batch.empty()) break;
    const std::vector<bool> is_feasible = ParallelMapInBlocks(
        sampler.GetExecutor(), "feasibility.segments", batch.size(),
        [&](size_t k) { return sampler.IsSegmentFeasible(nodes[batch[k].a], nodes[batch[k].b]); });
    for (size_t k = 0; k < batch.size(); ++k)
      is_feasible[k] ? sets.union_set(batch[k].a, batch[k].b) : failed_edges.push_back(batch[k]);
  }
  return sets;
}

}  // namespace

std::vector<int> LabelConnectedComponents(const FeasibilitySampler& sampler,
                                          std::span<const FeasibilitySample> feasible_samples,
                                          size_t max_node_count) {
  // Farthest-point samples reach every component but lie on its boundary. Regularly strided samples
  // cover the interior.
  std::vector<size_t> node_indices =
      SampleFarthestPoints(GetUnitPoints(feasible_samples), max_node_count / 2);
  for (size_t i = 0; i < feasible_samples.size();
       i += 1 + 2 * feasible_samples.size() / max_node_count) {
    if (std::ranges::count(node_indices, i) == 0) node_indices.push_back(i);
  }
  std::vector<FeasibilitySample> nodes;
  nodes.reserve(node_indices.size());
  for (const size_t index : node_indices) nodes.push_back(feasible_samples[index]);
  DisjointSets sets = ConnectNodes(sampler, nodes);
  std::map<size_t, int> labels_by_root;
  std::vector<int> labels;
  std::vector<double> squared_distances(nodes.size());
  for (const FeasibilitySample& sample : feasible_samples) {
    std::ranges::transform(nodes, squared_distances.begin(), [&](const FeasibilitySample& node) {
      return ComputeSquaredDistance(node.unit_point, sample.unit_point);
    });
    const size_t nearest_index =
        std::ranges::min_element(squared_distances) - squared_distances.begin();
    labels.push_back(labels_by_root.try_emplace(sets.find_set(nearest_index), labels_by_root.size())
                         .first->second);
  }
  return labels;
}

// As in nested sampling, each step replaces the worst member of a population by a better sample.
FeasibilitySample FindExtremePoint(const FeasibilitySampler& sampler,
                                   std::vector<FeasibilitySample> component, int dimension_index,
                                   int sign, int step_count, RandomStream random) {
  const auto compute_sort_key = [&](const FeasibilitySample& sample) {
    return -sign * sample.unit_point[dimension_index];
  };
  std::ranges::stable_sort(component, {}, compute_sort_key);
  const double extent = compute_sort_key(component.back()) - compute_sort_key(component[0]);
  component.resize(std::min<size_t>(component.size(), 4 + 3 * sampler.GetDimensionCount()));
  for (int step = 0; step < step_count && component.size() > 2; ++step) {
    const auto is_beyond_worst = [&](const Point& unit_point) {
      return -sign * unit_point[dimension_index] <= compute_sort_key(component.back());
    };
    FeasibilitySample new_sample =
        component[random.SampleIndex(static_cast<int>(component.size()) - 1)];
    for (int move_index = 0; move_index < 3; ++move_index)
      new_sample = sampler.SliceSample(new_sample, SampleDifferenceVector(component, 3, random),
                                       random, is_beyond_worst);
    component.back() = std::move(new_sample);
    std::ranges::stable_sort(component, {}, compute_sort_key);
  }
  FeasibilitySample feasible_sample = component[0];
  for (double step_length = 1e-3 * extent + 1e-9;; step_length *= 2) {
    Point unit_point = feasible_sample.unit_point;
    unit_point[dimension_index] =
        std::clamp(unit_point[dimension_index] + sign * step_length, 0.0, 1.0);
    if (unit_point == feasible_sample.unit_point) break;
    FeasibilitySample next_sample = sampler.EvaluatePoint(unit_point);
    if (!next_sample.IsFeasible()) return sampler.BisectBoundary(feasible_sample, next_sample, 12);
    feasible_sample = std::move(next_sample);
  }
  feasible_sample.criterion_index = -1;
  return feasible_sample;
}

}  // namespace visfit
