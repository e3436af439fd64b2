// Arrays are exchanged through the Python buffer protocol, so the module does not depend on a NumPy
// version.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <vector>

#include "visfit/core/image.h"

namespace visfit {

// A read-only, C-contiguous array that is exposed to Python. It shares ownership of its elements,
// so Python views stay valid.
struct SharedArray {
  template <typename Element>
  SharedArray(std::shared_ptr<const Element> elements, std::vector<size_t> extents)
      : data(std::move(elements)),
        format(pybind11::format_descriptor<Element>::format()),
        item_size(sizeof(Element)),
        shape(std::move(extents)) {}

  pybind11::buffer_info GetBufferInfo() const;

  std::shared_ptr<const void> data;
  std::string format;
  size_t item_size;
  std::vector<size_t> shape;
};

// Returns an image that views `array` without copying it. `array` must be contiguous with shape
// (rows, columns, channels), hold uint8, uint16 or float32 samples, and outlive the image.
EncodedImage MakeImageView(const pybind11::buffer_info& array);

}  // namespace visfit
