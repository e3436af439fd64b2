#include <cmath>

#include "core/image/motion/gradients.h"
#include "core/image/motion/patch_matching.h"
#include "core/image/motion/spatial_pooling.h"
#include "core/tensor/operations/convolution.h"
#include "tests/support/gradient_test_case.h"
#include "tests/support/helpers.h"

namespace visfit {
namespace {

double GetClampedSample(const FloatImage& x, int row, int column) {
  return x(std::clamp(row, 0, x.size().row_count - 1),
           std::clamp(column, 0, x.size().column_count - 1));
}

double InterpolateBilinear(const FloatImage& x, double row, double column) {
  const int top = static_cast<int>(std::floor(row));
  const int left = static_cast<int>(std::floor(column));
  const auto interpolate_row = [&](int row_index) {
    return std::lerp(GetClampedSample(x, row_index, left), GetClampedSample(x, row_index, left + 1),
                     column - left);
  };
  return std::lerp(interpolate_row(top), interpolate_row(top + 1), row - top);
}

TEST(MotionOperations, RelaxFlowAndConvolutionMatchReference) {
  for (const Size size : GetEdgeCaseSizes()) {
    const FloatImage gx = MakeRandomImage(size, 1, -1, 1);
    const FloatImage gy = MakeRandomImage(size, 2, -1, 1);
    const FloatImage gt = MakeRandomImage(size, 3, -1, 1);
    std::array flow = {FloatImage(size), FloatImage(size)};
    for (int k = 0; k < 27; ++k) {
      const auto compute_next_flow = [&](size_t component_index) {
        return FloatImage::FromFunction(size, [&](int r, int c) {
          const auto average_neighbors = [&](const FloatImage& x) {
            return (GetClampedSample(x, r - 1, c) + GetClampedSample(x, r + 1, c) +
                    GetClampedSample(x, r, c - 1) + GetClampedSample(x, r, c + 1)) /
                   4;
          };
          return average_neighbors(flow.at(component_index)) -
                 (component_index == 0 ? gx : gy)(r, c) *
                     (gx(r, c) * average_neighbors(flow[0]) +
                      gy(r, c) * average_neighbors(flow[1]) + gt(r, c)) /
                     (0.25 + gx(r, c) * gx(r, c) + gy(r, c) * gy(r, c));
        });
      };
      flow = {compute_next_flow(0), compute_next_flow(1)};
    }
    ForEachSimdTarget([&] {
      Tape tape;
      const auto [horizontal, vertical] =
          RelaxFlow({tape.AddConstant(gx), tape.AddConstant(gy), tape.AddConstant(gt)}, 0.5, 27);
      EXPECT_THAT(tape.CopyToHost(horizontal).GetSamples(),
                  ::testing::Pointwise(::testing::FloatNear(1e-4F), flow[0].GetSamples()));
      EXPECT_THAT(tape.CopyToHost(vertical).GetSamples(),
                  ::testing::Pointwise(::testing::FloatNear(1e-4F), flow[1].GetSamples()));
      const FloatImage shifted_image = FloatImage::FromFunction(
          size, [&](int r, int c) { return GetClampedSample(gx, r + 1, c - 2); });
      EXPECT_THAT(
          tape.CopyToHost(ConvolveHorizontal(ConvolveVertical(tape.AddConstant(gx), {0, 0, 1}),
                                             {1, 0, 0, 0, 0}))
              .GetSamples(),
          ::testing::ElementsAreArray(shifted_image.GetSamples()));
    });
  }
}

TEST(MotionOperations, MatchVelocitiesMatchesReference) {
  const FloatImage previous_frame = MakeRandomImage({21, 30}, 1, 0, 1);
  const FloatImage current_frame = MakeRandomImage({21, 30}, 2, 0, 1);
  const VelocityGrid grid{3, 16};
  for (const int spacing : {2, 4, 6}) {
    const CellLattice lattice = CellLattice::CoverFrame(previous_frame.size(), spacing);
    const auto compute_reference_match = [&](int cell_index, int velocity_index) {
      const int row = cell_index / lattice.size.column_count;
      double sum = 0;
      double weight_sum = 0;
      // The radius is in half cells, and truncates the patch near 3 sigma.
      const int radius = spacing == 2 ? 6 : 2;
      for (int i = -radius; i <= radius + 1; ++i) {
        for (int j = -radius; j <= radius + 1; ++j) {
          const double y = lattice.top + row * spacing + (i + 0.5) * spacing / 2 - 0.5;
          const double x = lattice.left + cell_index % lattice.size.column_count * spacing +
                           (j + 0.5) * spacing / 2 - 0.5;
          const double weight =
              std::exp(-std::pow(std::hypot(i - 0.5, j - 0.5) * spacing / 2, 2) / 8);
          sum += weight *
                 std::pow(InterpolateBilinear(current_frame, y + grid.GetVelocityY(velocity_index),
                                              x + grid.GetVelocityX(velocity_index)) -
                              InterpolateBilinear(previous_frame, y, x),
                          2);
          weight_sum += weight;
        }
      }
      return std::exp(-sum / weight_sum / (2 * 0.2 * 0.2));
    };
    ForEachSimdTarget([&] {
      const VelocityPopulation matches =
          MatchVelocities(previous_frame, current_frame, lattice, grid, {2, 0.2});
      for (int cell_index = 0; cell_index < matches.GetShape().row_count; cell_index += 7) {
        double mean = 0;
        for (int k = 0; k < grid.GetVelocityCount(); ++k)
          mean += compute_reference_match(cell_index, k) / grid.GetVelocityCount();
        for (int k = 0; k < grid.GetVelocityCount(); ++k)
          ASSERT_NEAR(matches.GetActivities()[cell_index * grid.GetVelocityCount() + k],
                      std::max(compute_reference_match(cell_index, k) - mean, 0.0), 1e-5)
              << spacing;
      }
    });
  }
}

TEST(MotionOperations, PoolingPreservesVelocityAndCentroid) {
  const VelocityGrid grid{5, 32};
  constexpr int kVelocityIndex = 2 * 32 + 31;
  ForEachSimdTarget([&] {
    VelocityPopulation impulse(CellLattice::CoverFrame({96, 96}, 4), grid, 0);
    impulse.GetActivities()[(9 * 24 + 14) * grid.GetVelocityCount() + kVelocityIndex] = 1;
    const VelocityPopulation pooled_population =
        BlurVelocities(PoolSpatially(impulse, CellLattice::CoverFrame({96, 96}, 8), 8), 0.2);
    const CellValues means =
        ComputeMeanActivity(InterpolatePopulation(pooled_population, impulse.GetLattice()));
    std::array<double, 3> moments{};
    for (int row = 0; row < 24; ++row) {
      for (int column = 0; column < 24; ++column)
        moments = {moments[0] + means(row, column), moments[1] + 1.0 * row * means(row, column),
                   moments[2] + 1.0 * column * means(row, column)};
    }
    EXPECT_NEAR(moments[0] * grid.GetVelocityCount(), 1, 0.01);
    EXPECT_NEAR(moments[1] / moments[0], 9, 0.02);
    EXPECT_NEAR(moments[2] / moments[0], 14, 0.02);
    Tape tape;
    const auto [horizontal, vertical] = ComputeMeanVelocity(tape, pooled_population);
    EXPECT_NEAR(tape.CopyToHost(vertical)(4, 7) / tape.CopyToHost(horizontal)(4, 7),
                grid.GetVelocityY(kVelocityIndex) / grid.GetVelocityX(kVelocityIndex), 1e-4);
    EXPECT_EQ(tape.CopyToHost(horizontal)(11, 0), 0);
    const size_t impulse_index = (9 * 24 + 14) * grid.GetVelocityCount() + kVelocityIndex;
    EXPECT_FLOAT_EQ(
        ComputeSpatialLaplacian(impulse).GetActivities()[impulse_index + grid.GetVelocityCount()],
        1.0F / 16);
    EXPECT_FLOAT_EQ(ComputeVelocityLaplacian(impulse).GetActivities()[impulse_index - 31], 4);
  });
}

}  // namespace
}  // namespace visfit
