// Probability densities on a grid that are sums of products of shifted tensors. The adjoint of a
// tensor accumulates over any number of densities, and is backpropagated through its tape once.
#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>

#include "core/tensor/kernels/windows.h"
#include "core/tensor/strip_pool.h"
#include "visfit/core/tape.h"

namespace visfit {

struct GridCell {
  int row = 0;
  int column = 0;

  bool operator==(const GridCell&) const = default;
  // Orders cells in row-major order.
  bool operator<(GridCell other) const {
    return (int64_t{row - other.row} << 32) + (column - other.column) < 0;
  }
};

// The factors of an elementwise product.
using WindowList = boost::container::static_vector<kernels::Window, 3>;

inline std::span<const kernels::Window> ToWindowSpan(const WindowList& windows) {
  return {windows.data(), windows.size()};
}

inline float EvaluateWindowProduct(const WindowList& windows, GridCell cell) {
  float product = 1;
  for (const auto& [origin, stride] : windows) product *= origin[cell.row * stride + cell.column];
  return product;
}

// An image with zero padding between its rows.
class StridedImage {
 public:
  explicit StridedImage(Size size);  // Initializes all samples to zero.
  explicit StridedImage(const Tensor& tensor);

  Size size() const { return size_; }
  size_t GetStride() const { return stride_; }
  float* GetPointer(GridCell cell) const {
    return samples_->data() + cell.row * stride_ + cell.column;
  }
  kernels::Window GetWindow(GridCell cell) const { return {GetPointer(cell), stride_}; }
  void FillWithZeros() const;

 private:
  Size size_;
  size_t stride_;
  std::unique_ptr<ScratchBuffer> samples_;
};

// The samples of a tensor, and the accumulated derivatives of a scalar with respect to them.
class DensityFactor {
 public:
  explicit DensityFactor(const Tensor& tensor);

  const StridedImage& GetValues() const { return values_; }
  // Returns null if the tensor is constant.
  const StridedImage* GetAdjoint() const { return adjoint_.get(); }
  // Returns a reduction that has the same parameter derivatives as the scalar. Its value is
  // meaningless.
  Reduction MakeLinearizedReduction() const;

 private:
  Tensor tensor_;
  StridedImage values_;
  std::unique_ptr<StridedImage> adjoint_;
};

// The cross-correlation of an image and a kernel at selected positions of the kernel center. These
// sums dominate the running time, and are three times faster when computed together.
class SparseCrossCorrelation {
 public:
  struct Entry {
    double sum = 0;
    double adjoint = 0;  // The derivative of the caller's scalar with respect to `sum`.
  };

  // The kernel must have odd dimensions, and must cover the whole image from each of `centers`.
  // Both factors must outlive this object.
  SparseCrossCorrelation(const DensityFactor& image, const DensityFactor& kernel,
                         std::vector<GridCell> centers);

  // `center` must be one of the centers passed to the constructor.
  Entry& GetEntry(GridCell center);
  // Propagates the adjoints of the entries to the adjoints of both factors.
  void Backpropagate() const;

 private:
  const DensityFactor& image_;
  const DensityFactor& kernel_;
  std::vector<GridCell> centers_;  // Sorted, without duplicates.
  // For each center, the offset of the kernel sample that is aligned with the first image sample.
  std::vector<ptrdiff_t> offsets_;
  std::vector<Entry> entries_;
};

// NOLINTNEXTLINE(bugprone-exception-escape): a moved static_vector cannot outgrow its own type.
class ProductDensity {
 public:
  // A factor whose first sample is at grid position `origin`. It is zero outside its samples.
  struct PositionedFactor {
    const DensityFactor* factor;
    GridCell origin;
  };
  using Product = boost::container::static_vector<PositionedFactor, 3>;

  explicit ProductDensity(Size grid_size) : grid_size_(grid_size) {}

  // Adds the term `weight` · `product`, which must have at least two factors. `precomputed_sum` is
  // the sum of the product over the grid, if known. `weight` and `precomputed_sum` must outlive the
  // density.
  void AddTerm(const Dual& weight, const Product& product,
               SparseCrossCorrelation::Entry* precomputed_sum = nullptr);

  // Returns the logarithm of the normalized density at `cell`. The result holds the derivatives
  // through the term weights. The remaining derivatives are added to the adjoints of the factors.
  Dual ComputeLogProbability(GridCell cell) const;
  // Returns windows whose product is proportional to the density. Unless the density is a single
  // term that covers the whole grid, the sum of the terms is written to `scratch_image`, which must
  // have the size of the grid.
  WindowList ToWindowProduct(const StridedImage& scratch_image) const;

 private:
  // A weighted product, restricted to a rectangle of the grid.
  struct Term {
    const Dual* weight;
    Product product;
    GridCell top_left;
    Size size;
    SparseCrossCorrelation::Entry* precomputed_sum = nullptr;

    Term ClipToRectangle(GridCell origin, Size extent) const;
    WindowList GetWindowsExcept(size_t excluded_index) const;
    // Returns the sum of the product over the rectangle, without `weight`.
    double ComputeSum() const;
    // Propagates `term_adjoint`, the adjoint of `weight` · `ComputeSum()`, to `precomputed_sum` if
    // it is not null, and otherwise to the factors.
    void AccumulateAdjoints(double term_adjoint) const;
  };

  Size grid_size_;
  boost::container::small_vector<Term, 32> terms_;
};

}  // namespace visfit
