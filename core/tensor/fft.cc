#include "core/tensor/fft.h"

#include <fftw3.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <mutex>

#include "core/tensor/strip_pool.h"

namespace visfit {
namespace {

fftwf_complex* ToFftwComplex(const float* samples) {
  return reinterpret_cast<fftwf_complex*>(const_cast<float*>(samples));
}

// Returns the cached plan for `key`, and calls `make_plan` on a cache miss. `key` is (length,
// transform count, input stride, FFTW sign), where stride 0 denotes in-place column transforms.
//
// In FFTW, only plan execution is thread-safe, so planning holds a mutex. FFTW_ESTIMATE is the only
// planner whose choice of algorithm, and therefore rounding, is the same in every run.
fftwf_plan GetOrCreatePlan(std::array<int, 4> key, const std::function<fftwf_plan()>& make_plan) {
  static std::mutex mutex;
  // The cache and its plans are intentionally never destroyed.
  static auto& plans = *new std::map<std::array<int, 4>, fftwf_plan>;
  const std::scoped_lock lock(mutex);
  fftwf_plan& plan = plans[key];
  if (plan == nullptr) plan = make_plan();
  return plan;
}

int GetFftwSign(bool is_inverse) { return is_inverse ? FFTW_BACKWARD : FFTW_FORWARD; }

}  // namespace

BatchedFft::BatchedFft(Shape shape)
    : plan_(GetOrCreatePlan(
          {shape.length, shape.transform_count, shape.input_stride, GetFftwSign(shape.is_inverse)},
          [&] {
            const ScratchBuffer in(Size{shape.transform_count, 2 * shape.input_stride}.GetArea());
            const ScratchBuffer out(Size{shape.transform_count, 2 * shape.length}.GetArea());
            return fftwf_plan_many_dft(1, &shape.length, shape.transform_count,
                                       ToFftwComplex(in.data()), nullptr, 1, shape.input_stride,
                                       ToFftwComplex(out.data()), nullptr, 1, shape.length,
                                       GetFftwSign(shape.is_inverse), FFTW_ESTIMATE);
          })) {}

void BatchedFft::operator()(const float* in, float* out) const {
  fftwf_execute_dft(plan_, ToFftwComplex(in), ToFftwComplex(out));
}

void ComputeFft2d(Size size, bool is_inverse, float* samples,
                  const std::vector<bool>& is_row_used) {
  fftwf_complex* const complex_samples = ToFftwComplex(samples);
  fftwf_plan column_plan =
      GetOrCreatePlan({size.row_count, size.column_count, 0, GetFftwSign(is_inverse)}, [&] {
        return fftwf_plan_many_dft(1, &size.row_count, size.column_count, complex_samples, nullptr,
                                   size.column_count, 1, complex_samples, nullptr,
                                   size.column_count, 1, GetFftwSign(is_inverse), FFTW_ESTIMATE);
      });
  if (!is_inverse) fftwf_execute_dft(column_plan, complex_samples, complex_samples);
  // Transforming two rows at a time keeps odd lengths aligned.
  const BatchedFft row_fft({size.column_count, 2, size.column_count, is_inverse});
  const size_t pair_float_count = Size{4, size.column_count}.GetArea();
  const ScratchBuffer row_pair(pair_float_count);
  for (int row = 0; row < size.row_count; row += 2) {
    if (!is_row_used.empty() && !is_row_used[row] &&
        !is_row_used[std::min(row + 1, size.row_count - 1)])
      continue;
    std::copy_n(samples + row / 2 * pair_float_count, pair_float_count, row_pair.data());
    row_fft(row_pair.data(), samples + row / 2 * pair_float_count);
  }
  if (is_inverse) fftwf_execute_dft(column_plan, complex_samples, complex_samples);
}

int GetNextFastFftLength(int min_length) {
  for (int length = min_length;; ++length) {
    int cofactor = length;
    for (const int prime : {2, 3, 5, 7}) {
      while (cofactor % prime == 0) cofactor /= prime;
    }
    if (cofactor == 1) return length;
  }
}

}  // namespace visfit
