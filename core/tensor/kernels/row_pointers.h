#pragma once

#include <boost/container/small_vector.hpp>

namespace visfit::kernels {

// Row pointers for a kernel. They are stored inline, except for very wide filters and very large
// images.
using RowPointers = boost::container::small_vector<const float*, 512>;

}  // namespace visfit::kernels
