#include "visfit/core/columns.h"

#include <algorithm>

#include "core/base/text.h"

namespace visfit {

bool Columns::HasColumn(std::string_view column) const {
  return std::ranges::contains(column_names_, ToLowercase(column), ToLowercase);
}

}  // namespace visfit
