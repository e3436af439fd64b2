#include "core/math/sobol_sequence.h"

#include <algorithm>
#include <boost/random/sobol.hpp>
#include <functional>

namespace visfit {

class SobolSequence::Engine : public boost::random::sobol {
 public:
  using boost::random::sobol::sobol_engine;
};

SobolSequence::SobolSequence(int dimension_count, RandomStream random)
    : engine_(std::make_unique<Engine>(dimension_count)), shifts_(dimension_count) {
  std::ranges::generate(shifts_, std::ref(random));
}

SobolSequence::~SobolSequence() = default;

Point SobolSequence::GeneratePoint() {
  Point point(shifts_.size());
  std::ranges::transform(shifts_, point.begin(), [&](uint64_t shift) {
    return static_cast<double>(((*engine_)() ^ shift) >> 11) * 0x1p-53;
  });
  return point;
}

std::vector<Point> SobolSequence::GeneratePoints(size_t point_count) {
  std::vector<Point> points(point_count);
  std::ranges::generate(points, [&] { return GeneratePoint(); });
  return points;
}

}  // namespace visfit
