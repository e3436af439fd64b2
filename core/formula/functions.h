#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace visfit {

// A view of one number per row. A `stride` of zero broadcasts one number to all rows.
template <typename Number>
struct StridedColumn {
  Number* data;
  size_t stride;

  Number& operator[](size_t row_index) const { return data[row_index * stride]; }
};

// An operator or function of the formula language, which is evaluated on many rows per call.
struct FormulaFunction {
  // Determines whether the result is linear or continuous in the arguments.
  enum class Kind {
    kLinear,      // Linear in all arguments jointly.
    kProduct,     // Linear in either argument if the other is constant.
    kQuotient,    // Linear in the first argument if the second is constant.
    kBranch,      // The second argument or zero, depending on the sign of the first.
    kStep,        // Piecewise constant.
    kContinuous,  // Any other function, including the margin of a condition.
  };

  struct Arguments {
    size_t row_count;
    StridedColumn<const double> first;
    StridedColumn<const double> second;
  };

  std::string_view name;
  Kind kind;
  int arity;
  // Writes the result for each of the `arguments.row_count` rows to `values`.
  void (*evaluate)(Arguments arguments, double* values);
  // Adds `adjoints` times the partial derivative with respect to one argument to
  // `argument_adjoints`. `values` holds the results of `evaluate`.
  using AdjointFunction = void (*)(Arguments arguments, const double* values,
                                   const double* adjoints, double* argument_adjoints);
  AdjointFunction accumulate_first_adjoints;
  // Null for a unary function.
  AdjointFunction accumulate_second_adjoints;
};

// Returns the operators. Each is named by its symbol or keyword, except that unary minus is
// "negate" and the two branches of if() are "then" and "else".
std::span<const FormulaFunction> GetFormulaOperators();
// Returns the functions that a formula calls by name, such as exp and max, except if().
std::span<const FormulaFunction> GetNamedFormulaFunctions();

}  // namespace visfit
