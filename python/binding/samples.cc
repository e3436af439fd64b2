#include "python/binding/samples.h"

#include "datasets/image_io/decoders.h"

namespace visfit {

namespace py = pybind11;

py::buffer_info SharedArray::GetBufferInfo() const {
  std::vector<size_t> strides(shape.size(), item_size);
  for (size_t axis = shape.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape[axis];
  return {const_cast<void*>(data.get()),
          static_cast<py::ssize_t>(item_size),
          format,
          std::ssize(shape),
          shape,
          strides,
          /*readonly=*/true};
}

EncodedImage MakeImageView(const py::buffer_info& array) {
  ValidateImageSize(array.shape.at(0), array.shape.at(1));
  EncodedImage image{.size = {static_cast<int>(array.shape[0]), static_cast<int>(array.shape[1])},
                     .channel_count = static_cast<int>(array.shape.at(2)),
                     .white_code = array.itemsize == 2 ? 65535 : 255};
  const auto try_set_view = [&]<typename Sample>(Sample /*type*/) {
    if (array.itemsize == sizeof(Sample))
      image.borrowed_samples = std::span(static_cast<const Sample*>(array.ptr), array.size);
  };
  try_set_view(uint8_t{});
  try_set_view(uint16_t{});
  try_set_view(float{});
  return image;
}

}  // namespace visfit
