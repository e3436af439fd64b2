#include "core/image/motion/flow_file.h"

#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>

#include "visfit/core/dual.h"
#include "visfit/core/files.h"
#include "visfit/core/input_error.h"

namespace visfit {

FlowFile ReadFlowFile(const std::filesystem::path& path) {
  constexpr size_t kHeaderByteCount = 12;
  constexpr float kMaxValidDisplacement = 1e9;
  const std::string bytes = ReadFile(path, uintmax_t{1} << 30);
  if (bytes.size() < kHeaderByteCount || !bytes.starts_with("PIEH"))
    throw InputError(
        "{}: invalid .flo file: expected the tag 'PIEH' at the start of a {}-byte header (file "
        "size {} bytes)",
        path.string(), kHeaderByteCount, bytes.size());
  const auto read_int32 = [&](size_t word_index) {
    return boost::endian::load_little_s32(
        reinterpret_cast<const unsigned char*>(&bytes[4 * word_index]));
  };
  const Size size{read_int32(2), read_int32(1)};
  if (size.row_count < 1 || size.column_count < 1 ||
      (bytes.size() - kHeaderByteCount) / 8 != size.GetArea())
    throw InputError(
        "{}: the header declares {} × {} pixels, but the file holds {} pairs of floats",
        path.string(), size.column_count, size.row_count, (bytes.size() - kHeaderByteCount) / 8);
  FlowFile flow{FloatImage(size), FloatImage(size)};
  for (size_t pixel_index = 0; pixel_index < size.GetArea(); ++pixel_index) {
    const auto dx = std::bit_cast<float>(read_int32(3 + 2 * pixel_index));
    const auto dy = std::bit_cast<float>(read_int32(4 + 2 * pixel_index));
    const bool is_known =
        std::abs(dx) <= kMaxValidDisplacement && std::abs(dy) <= kMaxValidDisplacement;
    flow.horizontal.GetSamples()[pixel_index] = is_known ? dx : static_cast<float>(kNaN);
    flow.vertical.GetSamples()[pixel_index] = is_known ? dy : static_cast<float>(kNaN);
  }
  return flow;
}

}  // namespace visfit
