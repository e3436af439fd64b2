#include "core/image/product_density.h"

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cmath>

#include "core/tensor/strip_buffer.h"
#include "visfit/core/format.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

constexpr size_t kNoFactorIndex = 3;

GridCell SubtractCells(GridCell a, GridCell b) { return {a.row - b.row, a.column - b.column}; }

}  // namespace

StridedImage::StridedImage(Size size)
    : size_(size),
      stride_((size.column_count + 15) / 16 * size_t{16} + 16),
      samples_(std::make_unique<ScratchBuffer>(size.row_count * stride_)) {
  FillWithZeros();
}

StridedImage::StridedImage(const Tensor& tensor) : StridedImage(tensor.size()) {
  const std::shared_ptr<StripBuffer> strips = tensor.GetTape().Materialize({tensor})[0];
  for (int row = 0; row < size_.row_count; ++row)
    std::copy_n(strips->GetRow(row), size_.column_count, GetPointer({row, 0}));
}

void StridedImage::FillWithZeros() const {
  std::fill_n(samples_->data(), size_.row_count * stride_, 0);
}

DensityFactor::DensityFactor(const Tensor& tensor)
    : tensor_(tensor),
      values_(tensor),
      adjoint_(tensor.HasDerivatives() ? std::make_unique<StridedImage>(tensor.size()) : nullptr) {}

Reduction DensityFactor::MakeLinearizedReduction() const {
  if (!adjoint_) return {};
  const Size size = tensor_.size();
  auto adjoint = std::make_shared<FloatImage>(size);
  for (int row = 0; row < size.row_count; ++row)
    std::copy_n(adjoint_->GetPointer({row, 0}), size.column_count, &(*adjoint)(row, 0));
  return SumProducts(tensor_, tensor_.GetTape().AddConstant(std::move(adjoint)));
}

SparseCrossCorrelation::SparseCrossCorrelation(const DensityFactor& image,
                                               const DensityFactor& kernel,
                                               std::vector<GridCell> centers)
    : image_(image), kernel_(kernel), centers_(std::move(centers)) {
  boost::sort::pdqsort(centers_.begin(), centers_.end());
  centers_.erase(std::unique(centers_.begin(), centers_.end()), centers_.end());
  const StridedImage& kernel_values = kernel.GetValues();
  for (const GridCell center : centers_)
    offsets_.push_back(
        kernel_values.GetPointer(SubtractCells(
            {kernel_values.size().row_count / 2, kernel_values.size().column_count / 2}, center)) -
        kernel_values.GetPointer({}));
  std::vector<double> sums(centers_.size());
  kernels::GetWindowKernels().ComputeCrossCorrelation(
      image.GetValues().size(), image.GetValues().GetWindow({}), kernel_values.GetWindow({}),
      offsets_, sums.data());
  for (const double sum : sums) entries_.push_back({sum});
}

SparseCrossCorrelation::Entry& SparseCrossCorrelation::GetEntry(GridCell center) {
  return entries_[std::lower_bound(centers_.begin(), centers_.end(), center) - centers_.begin()];
}

void SparseCrossCorrelation::Backpropagate() const {
  const kernels::WindowKernels& kernels = kernels::GetWindowKernels();
  const auto [row_count, column_count] = image_.GetValues().size();
  std::vector<float> weights(entries_.size());
  std::ranges::transform(entries_, weights.begin(),
                         [](const Entry& entry) { return static_cast<float>(entry.adjoint); });
  for (int row = 0; row < row_count && image_.GetAdjoint() != nullptr; ++row)
    kernels.AddShiftedRows(column_count, kernel_.GetValues().GetPointer({row, 0}), 0, offsets_,
                           weights.data(), image_.GetAdjoint()->GetPointer({row, 0}));
  if (kernel_.GetAdjoint() == nullptr) return;

  // Each row of the kernel adjoint accumulates the zero-padded image rows that were aligned with
  // it.
  const StridedImage padded_image({row_count, 3 * column_count});
  for (int row = 0; row < row_count; ++row)
    std::copy_n(image_.GetValues().GetPointer({row, 0}), column_count,
                padded_image.GetPointer({row, column_count}));
  std::vector<ptrdiff_t> center_offsets(centers_.size());
  std::ranges::transform(centers_, center_offsets.begin(), [&](GridCell center) {
    return padded_image.GetPointer(center) - padded_image.GetPointer({});
  });
  const Size size = kernel_.GetValues().size();
  for (int dy = 1 - row_count; dy < row_count; ++dy) {
    const auto first_center_index =
        std::lower_bound(centers_.begin(), centers_.end(), GridCell{-dy, 0}) - centers_.begin();
    const auto end_center_index =
        std::lower_bound(centers_.begin(), centers_.end(), GridCell{row_count - dy, 0}) -
        centers_.begin();
    kernels.AddShiftedRows(
        2 * column_count - 1, padded_image.GetPointer({0, 1}),
        dy * static_cast<ptrdiff_t>(padded_image.GetStride()),
        std::span(center_offsets)
            .subspan(first_center_index, end_center_index - first_center_index),
        weights.data() + first_center_index,
        kernel_.GetAdjoint()->GetPointer(
            {size.row_count / 2 + dy, size.column_count / 2 + 1 - column_count}));
  }
}

ProductDensity::Term ProductDensity::Term::ClipToRectangle(GridCell origin, Size extent) const {
  const GridCell clipped_top_left{std::max(top_left.row, origin.row),
                                  std::max(top_left.column, origin.column)};
  return {
      weight,
      product,
      clipped_top_left,
      {std::max(std::min(top_left.row + size.row_count, origin.row + extent.row_count) -
                    clipped_top_left.row,
                0),
       std::max(std::min(top_left.column + size.column_count, origin.column + extent.column_count) -
                    clipped_top_left.column,
                0)}};
}

WindowList ProductDensity::Term::GetWindowsExcept(size_t excluded_index) const {
  WindowList windows;
  for (size_t k = 0; k < product.size(); ++k) {
    if (k != excluded_index)
      windows.push_back(
          product[k].factor->GetValues().GetWindow(SubtractCells(top_left, product[k].origin)));
  }
  return windows;
}

double ProductDensity::Term::ComputeSum() const {
  if (precomputed_sum != nullptr) return precomputed_sum->sum;
  if (size.GetArea() == 0) return 0;
  const WindowList windows = GetWindowsExcept(kNoFactorIndex);
  return size.GetArea() == 1 ? EvaluateWindowProduct(windows, {})
                             : kernels::GetWindowKernels().SumProducts(size, ToWindowSpan(windows));
}

void ProductDensity::Term::AccumulateAdjoints(double term_adjoint) const {
  if (precomputed_sum != nullptr) {
    precomputed_sum->adjoint += term_adjoint * weight->GetValue();
    return;
  }
  for (size_t k = 0; k < product.size() && size.GetArea() > 0; ++k) {
    const StridedImage* const adjoint = product[k].factor->GetAdjoint();
    if (adjoint == nullptr) continue;
    const WindowList other_windows = GetWindowsExcept(k);
    const auto scale = static_cast<float>(term_adjoint * weight->GetValue());
    float* const out = adjoint->GetPointer(SubtractCells(top_left, product[k].origin));
    if (size.GetArea() == 1) {
      *out += scale * EvaluateWindowProduct(other_windows, {});
    } else {
      kernels::GetWindowKernels().AddProducts(size, ToWindowSpan(other_windows), scale, out,
                                              adjoint->GetStride());
    }
  }
}

void ProductDensity::AddTerm(const Dual& weight, const Product& product,
                             SparseCrossCorrelation::Entry* precomputed_sum) {
  if (product.size() < 2)
    throw std::logic_error(
        StrFormat("`product` must have at least 2 factors, got {}", product.size()));
  Term term{&weight, product, {}, grid_size_};
  for (const auto& [factor, origin] : product)
    term = term.ClipToRectangle(origin, factor->GetValues().size());
  term.precomputed_sum = precomputed_sum;
  terms_.push_back(term);
}

Dual ProductDensity::ComputeLogProbability(GridCell cell) const {
  boost::container::small_vector<std::pair<double, double>, 32> term_sums;
  double cell_mass = 0;
  double total_mass = 0;
  for (const Term& term : terms_) {
    const auto& [cell_sum, grid_sum] =
        term_sums.emplace_back(term.ClipToRectangle(cell, {1, 1}).ComputeSum(), term.ComputeSum());
    cell_mass += term.weight->GetValue() * cell_sum;
    total_mass += term.weight->GetValue() * grid_sum;
  }
  Dual log_probability = std::log(cell_mass / total_mass);
  for (size_t k = 0; k < terms_.size(); ++k) {
    log_probability.AddDerivatives(
        *terms_[k].weight, term_sums[k].first / cell_mass - term_sums[k].second / total_mass);
    terms_[k].ClipToRectangle(cell, {1, 1}).AccumulateAdjoints(1 / cell_mass);
    terms_[k].AccumulateAdjoints(-1 / total_mass);
  }
  return log_probability;
}

WindowList ProductDensity::ToWindowProduct(const StridedImage& scratch_image) const {
  if (terms_.size() == 1 && terms_[0].size == grid_size_)
    return terms_[0].GetWindowsExcept(kNoFactorIndex);
  scratch_image.FillWithZeros();
  for (const Term& term : terms_) {
    if (term.size.GetArea() == 0) continue;
    kernels::GetWindowKernels().AddProducts(
        term.size, ToWindowSpan(term.GetWindowsExcept(kNoFactorIndex)),
        static_cast<float>(term.weight->GetValue()), scratch_image.GetPointer(term.top_left),
        scratch_image.GetStride());
  }
  return {scratch_image.GetWindow({})};
}

}  // namespace visfit
