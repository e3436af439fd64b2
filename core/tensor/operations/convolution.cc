#include "core/tensor/operations/convolution.h"

#include <algorithm>
#include <stdexcept>

#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/row_pointers.h"
#include "core/tensor/pipeline.h"

namespace visfit {
namespace {

Tensor AddFilterStage(const Tensor& x, int halo_row_count, Pipeline::Kernel kernel) {
  if (x.HasDerivatives())
    throw std::logic_error("convolution requires a tensor without derivatives");
  return x.GetTape().AddStage({.inputs = {x},
                               .size = x.size(),
                               .halo_row_count = halo_row_count,
                               .kernel = std::move(kernel)})[0];
}

}  // namespace

Tensor ConvolveVertical(const Tensor& x, std::vector<float> taps) {
  const int radius = static_cast<int>(taps.size()) / 2;
  return AddFilterStage(
      x, radius,
      [=, taps = std::move(taps), last_row = x.size().row_count - 1](const StripContext& strip) {
        kernels::RowPointers row_pointers;
        for (int row = -radius; row < strip.GetRowCount() + radius; ++row)
          row_pointers.push_back(
              strip.GetInputRow(0, std::clamp(strip.GetFirstRow() + row, 0, last_row)));
        for (int row = 0; row < strip.GetRowCount(); ++row)
          kernels::GetLinearKernels().ComputeWeightedSum(strip.GetColumnCount(), &row_pointers[row],
                                                         taps, 0, strip.GetOutputRow(row));
      });
}

Tensor ConvolveHorizontal(const Tensor& x, std::vector<float> taps) {
  return AddFilterStage(x, 0, [taps = std::move(taps)](const StripContext& strip) {
    const size_t radius = taps.size() / 2;
    const int column_count = strip.GetColumnCount();
    const ScratchBuffer padded_row(column_count + 2 * radius);
    kernels::RowPointers shifted_rows;
    for (size_t k = 0; k < taps.size(); ++k) shifted_rows.push_back(padded_row.data() + k);
    for (int row = 0; row < strip.GetRowCount(); ++row) {
      const float* const in = strip.GetInputRow(0, strip.GetFirstRow() + row);
      std::fill_n(std::copy_n(in, column_count, std::fill_n(padded_row.data(), radius, in[0])),
                  radius, in[column_count - 1]);
      kernels::GetLinearKernels().ComputeWeightedSum(column_count, shifted_rows.data(), taps, 0,
                                                     strip.GetOutputRow(row));
    }
  });
}

}  // namespace visfit
