#include "visfit/core/fields.h"

#include <algorithm>
#include <list>
#include <memory>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/stage_factories.h"

namespace visfit::fields_internal {
namespace {

// The least recently used fields are evicted while the cache exceeds `kMaxCachedSampleCount`
// samples, but it always keeps `kMinCachedFieldCount` fields, so that the fields of one model stay
// cached.
constexpr size_t kMaxCachedSampleCount = size_t{4} << 20;
constexpr size_t kMinCachedFieldCount = 4;

struct CachedField {
  FieldKey key;
  std::vector<double> parameter_values;
  std::vector<FloatImage> images;
};

std::shared_ptr<const CachedField> GetOrTabulateField(const FieldKey& key, Size size,
                                                      std::vector<double> parameter_values,
                                                      const FieldTabulator& tabulate_field) {
  thread_local std::list<std::shared_ptr<const CachedField>> lru_cache;
  const auto cached_entry = std::ranges::find_if(lru_cache, [&](const auto& entry) {
    return entry->key == key && entry->parameter_values == parameter_values;
  });
  if (cached_entry != lru_cache.end()) {
    lru_cache.splice(lru_cache.begin(), lru_cache, cached_entry);
    return lru_cache.front();
  }
  std::vector<FloatImage> images(parameter_values.size() + 1, FloatImage(size));
  tabulate_field(parameter_values, images);
  lru_cache.push_front(std::make_shared<const CachedField>(
      CachedField{key, std::move(parameter_values), std::move(images)}));

  size_t field_count = 0;
  size_t sample_count = 0;
  std::erase_if(lru_cache, [&](const auto& entry) {
    sample_count += entry->images.size() * entry->images[0].size().GetArea();
    return ++field_count > kMinCachedFieldCount && sample_count > kMaxCachedSampleCount;
  });
  return lru_cache.front();
}

}  // namespace

Tensor RecordCachedField(Tape& tape, const FieldKey& key, Size size, std::vector<Dual> parameters,
                         const FieldTabulator& tabulate_field) {
  std::vector<double> parameter_values(parameters.size());
  std::ranges::transform(parameters, parameter_values.begin(), &Dual::GetValue);
  const std::shared_ptr<const CachedField> entry =
      GetOrTabulateField(key, size, std::move(parameter_values), tabulate_field);
  TensorList derivatives;
  for (const FloatImage& image : std::span(entry->images).subspan(1)) {
    derivatives.push_back(tape.AddConstant(image));
  }
  const Tensor field =
      tape.AddConstant(std::shared_ptr<const FloatImage>(entry, entry->images.data()));
  const bool has_derivatives = std::ranges::any_of(parameters, &Dual::HasDerivatives);
  auto backpropagate = [derivatives, parameters = std::move(parameters)](
                           const TensorList& result, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(result[0]);
    adjoints.AddStage(MakeDotProductsStage(output_adjoint, derivatives), parameters, factor);
  };
  return tape.RecordOperation({field}, has_derivatives, std::move(backpropagate))[0];
}

}  // namespace visfit::fields_internal
