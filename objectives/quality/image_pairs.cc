#include "objectives/quality/image_pairs.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "core/base/gather.h"
#include "core/tensor/deferred_adjoint.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// A batch computes the response to its reference once. This size amortizes that cost, and still
// leaves several batches for load balancing.
constexpr size_t kMaxPairsPerBatch = 32;

void ValidateEqualSizes(const std::filesystem::path& path, Size size,
                        const std::filesystem::path& reference_path, Size reference_size) {
  if (size != reference_size) {
    throw InputError("{}: image size {} x {} differs from that of its reference {} ({} x {})",
                     path.string(), size.column_count, size.row_count, reference_path.string(),
                     reference_size.column_count, reference_size.row_count);
  }
}

void ValidateMinSideLength(const std::filesystem::path& path, Size size, int min_side_length) {
  if (std::min(size.row_count, size.column_count) < min_side_length) {
    throw InputError("{}: image size {} x {} is below the model's minimum of {} x {}",
                     path.string(), size.column_count, size.row_count, min_side_length,
                     min_side_length);
  }
}

}  // namespace

const ImageFile& ImagePairs::CachedImage::GetOrLoadFile() const {
  const std::scoped_lock lock(load_mutex);
  if (!file) file = std::make_unique<ImageFile>(ReadImage(path));
  return *file;
}

ImagePairs::ImagePairs(std::span<const ScoredImagePair> pairs, ViewingConditions viewing_conditions)
    : viewing_conditions_(viewing_conditions) {
  std::map<std::filesystem::path, int> image_indices;
  const auto get_or_add_image = [&](const std::filesystem::path& path) {
    const auto [iterator, is_inserted] = image_indices.try_emplace(path, images_.size());
    if (is_inserted) images_.emplace_back(std::make_shared<CachedImage>())->path = path;
    return iterator->second;
  };
  for (const ScoredImagePair& pair : pairs) {
    reference_indices_.push_back(get_or_add_image(pair.reference_path));
    distorted_indices_.push_back(get_or_add_image(pair.distorted_path));
  }
  BuildBatches(std::vector<int>(pairs.size()));
}

ImagePairs::ImagePairs(std::span<const ScoredImagePair> pairs, ViewingConditions viewing_conditions,
                       const Executor& executor)
    : ImagePairs(pairs, viewing_conditions) {
  ValidateImages(executor);
}

std::vector<double> ImagePairs::ComputeDistancesStreaming(std::span<const ScoredImagePair> pairs,
                                                          ViewingConditions viewing_conditions,
                                                          const ImageDistance& model,
                                                          const ParameterValues& p,
                                                          const Executor& executor) {
  const int min_side_length = model.GetDistanceInfo().min_image_size;
  const std::vector<Batch> batches = ImagePairs(pairs, viewing_conditions).batches_;
  const auto process_batch = [&](size_t batch_index) {
    const std::vector<int>& pair_indices = batches[batch_index].pair_indices;
    const std::filesystem::path& reference_path = pairs[pair_indices[0]].reference_path;
    const EncodedImage reference_image = ReadImage(reference_path).pixels;
    ValidateMinSideLength(reference_path, reference_image.size, min_side_length);
    Tape tape;
    const TensorList reference_response =
        model.ComputeResponse(tape, {reference_image, viewing_conditions}, p);
    if (pair_indices.size() > 1) tape.RetainForBackward(reference_response);
    std::vector<double> distances;
    for (const int pair_index : pair_indices) {
      const EncodedImage distorted_image = ReadImage(pairs[pair_index].distorted_path).pixels;
      ValidateEqualSizes(pairs[pair_index].distorted_path, distorted_image.size, reference_path,
                         reference_image.size);
      const Tape::Scope scope(tape);
      distances.push_back(
          model
              .ComputeDistance(
                  reference_response,
                  model.ComputeResponse(tape, {distorted_image, viewing_conditions}, p), p)
              .GetValue());
    }
    return distances;
  };
  const std::vector<std::vector<double>> batch_results =
      ParallelMap(executor, "image_pairs.streamed_distances", batches.size(), process_batch);
  std::vector<double> distances(pairs.size());
  for (size_t batch_index = 0; batch_index < batches.size(); ++batch_index) {
    for (size_t i = 0; const int pair_index : batches[batch_index].pair_indices)
      distances[pair_index] = batch_results[batch_index][i++];
  }
  return distances;
}

ImagePairs ImagePairs::SelectPairs(std::span<const size_t> pair_indices) const {
  ImagePairs selected_pairs = *this;
  selected_pairs.reference_indices_ = GatherByIndex(reference_indices_, pair_indices);
  selected_pairs.distorted_indices_ = GatherByIndex(distorted_indices_, pair_indices);
  selected_pairs.BuildBatches(std::vector<int>(pair_indices.size()));
  return selected_pairs;
}

ImagePairs ImagePairs::AssignGroups(std::span<const int> group_indices) const {
  ImagePairs grouped_pairs = *this;
  grouped_pairs.BuildBatches(group_indices);
  return grouped_pairs;
}

void ImagePairs::BuildBatches(std::span<const int> group_indices) {
  std::map<std::pair<int, int>, std::vector<int>> pair_indices_by_key;
  for (int pair_index = 0; pair_index < std::ssize(reference_indices_); ++pair_index) {
    pair_indices_by_key[{reference_indices_[pair_index], group_indices[pair_index]}].push_back(
        pair_index);
  }
  batches_.clear();
  const size_t max_batch_size = std::min(kMaxPairsPerBatch, (reference_indices_.size() + 1) / 2);
  for (const auto& [key, pair_indices] : pair_indices_by_key) {
    const size_t first_batch_index = batches_.size();
    const size_t batch_count = (pair_indices.size() + max_batch_size - 1) / max_batch_size;
    batches_.resize(first_batch_index + batch_count, {key.first, key.second, {}});
    for (size_t i = 0; i < pair_indices.size(); ++i)
      batches_[first_batch_index + i * batch_count / pair_indices.size()].pair_indices.push_back(
          pair_indices[i]);
  }
}

void ImagePairs::ValidateImages(const Executor& executor) {
  const auto get_image_indices = [&](const Batch& batch) {
    std::vector<int> image_indices = {batch.reference_index};
    for (const int pair_index : batch.pair_indices)
      image_indices.push_back(distorted_indices_[pair_index]);
    return image_indices;
  };
  struct BatchMetadata {
    Size size;
    std::vector<uint32_t> checksums;  // In the order of `get_image_indices`.
  };
  const auto read_batch = [&](size_t batch_index) {
    const CachedImage& reference_image = *images_[batches_[batch_index].reference_index];
    BatchMetadata metadata{reference_image.GetOrLoadFile().pixels.size};
    for (const int image_index : get_image_indices(batches_[batch_index])) {
      const ImageFile& file = images_[image_index]->GetOrLoadFile();
      ValidateEqualSizes(images_[image_index]->path, file.pixels.size, reference_image.path,
                         metadata.size);
      metadata.checksums.push_back(file.crc32);
    }
    return metadata;
  };
  const std::vector<BatchMetadata> batch_results =
      ParallelMap(executor, "image_pairs.metadata", batches_.size(), read_batch);
  for (const auto& [batch, metadata] : std::views::zip(batches_, batch_results)) {
    for (const auto& [image_index, crc32] :
         std::views::zip(get_image_indices(batch), metadata.checksums)) {
      images_[image_index]->size = metadata.size;
      images_[image_index]->crc32 = crc32;
    }
  }
}

std::vector<FileChecksum> ImagePairs::GetFileChecksums() const {
  std::vector<FileChecksum> files;
  files.reserve(images_.size());
  for (const auto& image : images_) files.push_back({image->path.string(), image->crc32});
  return files;
}

double ImagePairs::CountPixels() const {
  double pixel_count = 0;
  for (const int image_index : distorted_indices_)
    pixel_count += static_cast<double>(images_[image_index]->size.GetArea());
  return pixel_count;
}

void ImagePairs::ValidateMinImageSize(int min_side_length) const {
  for (const auto& image : images_)
    ValidateMinSideLength(image->path, image->size, min_side_length);
}

TensorList ImagePairs::ComputeResponse(Tape& tape, int image_index, const ImageDistance& model,
                                       const ParameterValues& p) const {
  return model.ComputeResponse(
      tape, {images_[image_index]->GetOrLoadFile().pixels, viewing_conditions_}, p);
}

void ImagePairs::ForEachDistance(const Batch& batch, const TensorList& reference_response,
                                 const ImageDistance& model, const ParameterValues& p,
                                 const std::function<void(int, const Dual&)>& callback) const {
  Tape& tape = reference_response.at(0).GetTape();
  for (const int pair_index : batch.pair_indices) {
    const Tape::Scope scope(tape);
    callback(pair_index, model.ComputeDistance(
                             reference_response,
                             ComputeResponse(tape, distorted_indices_[pair_index], model, p), p));
  }
}

std::vector<Dual> ImagePairs::ComputeDistances(const ImageDistance& model, GroupValues group_values,
                                               const Executor& executor,
                                               std::span<const Dual> cached_distances) const {
  const auto process_batch = [&](size_t batch_index) {
    const Batch& batch = batches_[batch_index];
    const ParameterValues& p = group_values[batch.group_index];
    std::vector<Dual> batch_distances;
    if (!cached_distances.empty()) {
      for (const int pair_index : batch.pair_indices)
        batch_distances.emplace_back(cached_distances[pair_index].GetValue());
      return batch_distances;
    }
    Tape tape;
    const TensorList reference_response = ComputeResponse(tape, batch.reference_index, model, p);
    if (batch.pair_indices.size() > 1) tape.RetainForBackward(reference_response);
    ForEachDistance(
        batch, reference_response, model, p,
        [&](int /*pair_index*/, const Dual& distance) { batch_distances.push_back(distance); });
    return batch_distances;
  };
  std::vector<std::vector<Dual>> batch_results =
      ParallelMap(executor, "image_pairs.distances", batches_.size(), process_batch);
  std::vector<Dual> distances(distorted_indices_.size());
  for (auto&& [batch, batch_distances] : std::views::zip(batches_, batch_results)) {
    for (auto&& [pair_index, distance] : std::views::zip(batch.pair_indices, batch_distances))
      distances[pair_index] = std::move(distance);
  }
  return distances;
}

ImagePairs::TermSums ImagePairs::SumTerms(const ImageDistance& model, GroupValues group_values,
                                          int term_count, const TermFunction& compute_terms,
                                          const Executor& executor) const {
  const auto process_batch = [&](size_t batch_index) {
    const Batch& batch = batches_[batch_index];
    const ParameterValues& p = group_values[batch.group_index];
    Tape tape;
    const TensorList reference_response = ComputeResponse(tape, batch.reference_index, model, p);
    // With at most `term_count` pairs, one backward pass per pair is cheaper than deferring.
    std::optional<DeferredAdjoint> deferred_adjoint;
    if (std::ssize(batch.pair_indices) > term_count)
      deferred_adjoint.emplace(reference_response, term_count);
    TermSums batch_sums{.sums = std::vector<Dual>(term_count)};
    const auto add_pair_terms = [&](int pair_index, const Dual& distance) {
      batch_sums.distances.push_back(distance.GetValue());
      std::vector<Dual> pair_terms = compute_terms(pair_index, distance);
      if (deferred_adjoint) deferred_adjoint->DeferTerms(pair_terms);
      for (int k = 0; k < term_count; ++k) batch_sums.sums[k] += pair_terms[k];
    };
    ForEachDistance(batch,
                    deferred_adjoint ? deferred_adjoint->GetDetachedInputs() : reference_response,
                    model, p, add_pair_terms);
    if (deferred_adjoint) deferred_adjoint->CompleteGradients(batch_sums.sums);
    return batch_sums;
  };
  const std::vector<TermSums> batch_results =
      ParallelMap(executor, "image_pairs.term_sums", batches_.size(), process_batch);
  TermSums sums{std::vector<double>(distorted_indices_.size()), std::vector<Dual>(term_count)};
  for (const auto& [batch, batch_sums] : std::views::zip(batches_, batch_results)) {
    for (const auto& [pair_index, distance] :
         std::views::zip(batch.pair_indices, batch_sums.distances))
      sums.distances[pair_index] = distance;
    for (int k = 0; k < term_count; ++k) sums.sums[k] += batch_sums.sums[k];
  }
  return sums;
}

}  // namespace visfit
