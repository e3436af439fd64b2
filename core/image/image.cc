#include "visfit/core/image.h"

#include <algorithm>
#include <cmath>

namespace visfit {

double ViewingConditions::DecodeLuminance(double code) const {
  if (transfer_function == TransferFunction::kPq) {  // SMPTE ST 2084.
    const double root = std::pow(code, 32.0 / 2523);
    const double luminance =
        1e4 * std::pow(std::max(root - 107.0 / 128, 0.0) / (2413.0 / 128 - 2392.0 / 128 * root),
                       8192.0 / 1305);
    return std::clamp(luminance, black_luminance, peak_luminance);
  }
  double fraction = transfer_function == TransferFunction::kGamma ? std::pow(code, gamma) : code;
  if (transfer_function == TransferFunction::kSrgb)  // IEC 61966-2-1.
    fraction = code <= 0.04045 ? code / 12.92 : std::pow((code + 0.055) / 1.055, 2.4);
  return black_luminance + (white_luminance - black_luminance) * fraction;
}

}  // namespace visfit
