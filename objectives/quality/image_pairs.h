#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "datasets/image_io/image_file.h"
#include "datasets/quality/image_quality_dataset.h"
#include "visfit/core/executor.h"
#include "visfit/models/capabilities.h"

namespace visfit {

// Pairs of reference and distorted images, processed in batches that share one reference. The first
// task that needs an image loads it, and its code values then stay in memory.
class ImagePairs {
 public:
  // Reads every image once, so that an invalid file throws `InputError` before fitting starts.
  ImagePairs(std::span<const ScoredImagePair> pairs, ViewingConditions viewing_conditions,
             const Executor& executor);

  // Returns the distance of each pair, for pairs that are evaluated only once. Each image is loaded
  // just before use and then released, so it stays in the CPU cache. Throws `InputError` for an
  // invalid image.
  static std::vector<double> ComputeDistancesStreaming(std::span<const ScoredImagePair> pairs,
                                                       ViewingConditions viewing_conditions,
                                                       const ImageDistance& model,
                                                       const ParameterValues& p,
                                                       const Executor& executor);

  // The results of these two methods share the loaded images with this object. After
  // `AssignGroups`, pair i uses the parameter values of group `group_indices[i]`.
  ImagePairs SelectPairs(std::span<const size_t> pair_indices) const;
  ImagePairs AssignGroups(std::span<const int> group_indices) const;

  const ViewingConditions& GetViewingConditions() const { return viewing_conditions_; }
  std::vector<FileChecksum> GetFileChecksums() const;
  // Returns the total number of pixels in the distorted images.
  double CountPixels() const;
  // Returns the reference image and the distorted image of a pair.
  std::pair<const EncodedImage&, const EncodedImage&> GetImagePair(size_t pair_index) const {
    return {images_[reference_indices_[pair_index]]->GetOrLoadFile().pixels,
            images_[distorted_indices_[pair_index]]->GetOrLoadFile().pixels};
  }
  // Throws `InputError` if the width or height of any image is less than `min_side_length`.
  void ValidateMinImageSize(int min_side_length) const;

  // Returns the distance of each pair. With derivatives, the backward pass of the reference runs
  // once per pair. If `cached_distances` is not empty, its values are returned instead of being
  // recomputed. They still pass through `executor`, because a resumed run or another rank may not
  // have them.
  std::vector<Dual> ComputeDistances(const ImageDistance& model, GroupValues group_values,
                                     const Executor& executor,
                                     std::span<const Dual> cached_distances = {}) const;

  // `SumTerms` sums the `term_count` values that `compute_terms` returns for each pair over all
  // pairs, with derivatives. It is cheaper than `ComputeDistances`, because the backward pass of a
  // reference runs once per sum instead of once per pair.
  using TermFunction = std::function<std::vector<Dual>(int pair_index, const Dual& distance)>;
  struct TermSums {
    std::vector<double> distances;
    std::vector<Dual> sums;
  };
  TermSums SumTerms(const ImageDistance& model, GroupValues group_values, int term_count,
                    const TermFunction& compute_terms, const Executor& executor) const;

 private:
  struct CachedImage {
    std::filesystem::path path;
    Size size;
    uint32_t crc32 = 0;
    mutable std::mutex load_mutex;
    mutable std::unique_ptr<ImageFile> file;

    const ImageFile& GetOrLoadFile() const;
  };

  struct Batch {
    int reference_index;
    int group_index;
    std::vector<int> pair_indices;
  };

  ImagePairs(std::span<const ScoredImagePair> pairs, ViewingConditions viewing_conditions);

  void BuildBatches(std::span<const int> group_indices);
  void ValidateImages(const Executor& executor);
  TensorList ComputeResponse(Tape& tape, int image_index, const ImageDistance& model,
                             const ParameterValues& p) const;
  // Calls `callback` with the index and the distance of each pair in `batch`, while the distance is
  // still on the tape.
  void ForEachDistance(const Batch& batch, const TensorList& reference_response,
                       const ImageDistance& model, const ParameterValues& p,
                       const std::function<void(int, const Dual&)>& callback) const;

  ViewingConditions viewing_conditions_;
  std::vector<std::shared_ptr<CachedImage>> images_;
  // These two vectors hold an index into `images_` for each pair.
  std::vector<int> reference_indices_;
  std::vector<int> distorted_indices_;
  std::vector<Batch> batches_;
};

}  // namespace visfit
