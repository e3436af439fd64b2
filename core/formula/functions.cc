#include "core/formula/functions.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "core/formula/vector_math.h"
#include "visfit/core/dual.h"

namespace visfit {
namespace {

using Arguments = FormulaFunction::Arguments;
using enum FormulaFunction::Kind;

// Calls `body(row, first, second)` for each row, in loops that the compiler can vectorize.
template <typename Body>
void ForEachRow(Arguments arguments, Body body) {
  const double* const a = arguments.first.data;
  const double* const b = arguments.second.data;
  if (arguments.first.stride == 0) {
    for (size_t i = 0; i < arguments.row_count; ++i) body(i, a[0], arguments.second[i]);
  } else if (arguments.second.stride == 0) {
    for (size_t i = 0; i < arguments.row_count; ++i) body(i, a[i], b[0]);
  } else {
    for (size_t i = 0; i < arguments.row_count; ++i) body(i, a[i], b[i]);
  }
}

template <typename ValueFunction>
void EvaluateElementwise(Arguments arguments, double* __restrict values) {
  ForEachRow(arguments,
             [values](size_t i, double a, double b) { values[i] = ValueFunction()(a, b); });
}

// Implements `FormulaFunction::AdjointFunction`. A row whose adjoint is zero, as in an inactive
// branch of if(), contributes zero even if its derivative is infinite.
template <typename DerivativeFunction>
void AccumulateAdjoints(Arguments arguments, const double* values, const double* adjoints,
                        double* __restrict argument_adjoints) {
  ForEachRow(arguments, [=](size_t i, double a, double b) {
    const double term = adjoints[i] * DerivativeFunction()(a, b, values[i]);
    argument_adjoints[i] += adjoints[i] == 0 ? 0 : term;
  });
}

// `ValueFunction` takes (a, b). `FirstPartial` and `SecondPartial` take (a, b, value).
template <typename ValueFunction, typename FirstPartial, typename SecondPartial>
constexpr FormulaFunction MakeBinaryFunction(std::string_view name, FormulaFunction::Kind kind,
                                             ValueFunction, FirstPartial, SecondPartial) {
  return {name,
          kind,
          2,
          EvaluateElementwise<ValueFunction>,
          AccumulateAdjoints<FirstPartial>,
          AccumulateAdjoints<SecondPartial>};
}

// `ValueFunction` takes x. `DerivativeFunction` takes (x, value).
template <typename ValueFunction, typename DerivativeFunction>
constexpr FormulaFunction MakeUnaryFunction(std::string_view name, FormulaFunction::Kind kind,
                                            ValueFunction, DerivativeFunction) {
  const auto compute_value = [](double x, double) { return ValueFunction()(x); };
  const auto compute_derivative = [](double x, double, double y) {
    return DerivativeFunction()(x, y);
  };
  return {name,
          kind,
          1,
          EvaluateElementwise<decltype(compute_value)>,
          AccumulateAdjoints<decltype(compute_derivative)>,
          nullptr};
}

using VectorizedFunction = void (*)(const double* x, size_t count, double* output);

template <VectorizedFunction kFunction>
void EvaluateVectorized(Arguments arguments, double* values) {
  kFunction(arguments.first.data, arguments.row_count, values);
}

// Accumulates the adjoints of a function whose derivative is `kSign` * `kDerivative(x)`.
template <VectorizedFunction kDerivative, int kSign>
void AccumulateAdjointsVectorized(Arguments arguments, const double* /*values*/,
                                  const double* adjoints, double* __restrict argument_adjoints) {
  thread_local std::vector<double> derivatives;
  derivatives.resize(std::max(derivatives.size(), arguments.row_count));
  kDerivative(arguments.first.data, arguments.row_count, derivatives.data());
  AccumulateAdjoints<decltype([](double, double, double derivative) {
    return kSign * derivative;
  })>(arguments, derivatives.data(), adjoints, argument_adjoints);
}

constexpr auto kExpDerivative = [](double, double, double y) { return y; };
constexpr auto kUnitDerivative = [](double, double, double) { return 1.0; };
constexpr auto kZeroDerivative = [](double, double, double) { return 0.0; };

// A condition evaluates to a margin, which is nonnegative if the condition is true. No optimizer
// differentiates it, so its derivatives are zero.
template <typename MarginFunction>
constexpr FormulaFunction MakeConditionFunction(std::string_view name,
                                                MarginFunction compute_margin) {
  return MakeBinaryFunction(name, kContinuous, compute_margin, kZeroDerivative, kZeroDerivative);
}

// Returns (`value` - `threshold`) / |`threshold`|. The divisor is 1 if `threshold` is zero or
// infinite.
double ComputeRelativeExcess(double value, double threshold) {
  if (value == threshold) return 0;
  return (value - threshold) / (threshold == 0 || std::isinf(threshold) ? 1 : std::abs(threshold));
}

// Returns the margin of the negated condition. A zero `margin` means true, so it becomes a tiny
// negative number.
double NegateMargin(double margin) {
  return margin == 0 ? -std::numeric_limits<double>::min() : -margin;
}

double ComputeMinOrNan(double a, double b) { return a < b || std::isnan(a) ? a : b; }
double ComputeMaxOrNan(double a, double b) { return a > b || std::isnan(a) ? a : b; }

double ComputePower(double x, double p) {
  if (p == 2) return x * x;
  if (p == 3) return x * x * x;
  return std::isnan(x) || std::isnan(p) ? kNaN : std::pow(x, p);
}

// Returns the function x^p. At x = 0, where the derivatives could be infinite, they are zero,
// except that the derivative with respect to x is 1 for p = 1. `Power` of a `Dual` has the same
// rule.
constexpr FormulaFunction MakePowerFunction(std::string_view name) {
  return MakeBinaryFunction(
      name, kContinuous, [](double x, double p) { return ComputePower(x, p); },
      [](double x, double p, double y) { return x == 0 ? (p == 1 ? 1 : 0) : p * y / x; },
      [](double x, double, double y) { return x == 0 ? 0 : y * std::log(x); });
}

template <typename Selector>
constexpr FormulaFunction MakeExtremumFunction(std::string_view name, Selector select_value) {
  return MakeBinaryFunction(
      name, kContinuous, select_value,
      [](double a, double, double y) { return y == a ? 1.0 : 0.0; },
      [](double a, double, double y) { return y == a ? 0.0 : 1.0; });
}

// Returns one branch of if(). It evaluates to `b` if the sign of the margin `a` selects this
// branch, and otherwise to zero.
template <bool kIsThenBranch>
constexpr FormulaFunction MakeBranchFunction(std::string_view name) {
  return MakeBinaryFunction(
      name, kBranch,
      [](double a, double b) { return std::isnan(a) ? a : ((a >= 0) == kIsThenBranch ? b : 0); },
      kZeroDerivative,
      [](double a, double, double) { return (a >= 0) == kIsThenBranch ? 1.0 : 0.0; });
}

constexpr double kTwoOverSqrtPi = 2 * std::numbers::inv_sqrtpi;

// clang-format off
constexpr std::array kOperators = {
    MakeBinaryFunction("+", kLinear, [](double a, double b) { return a + b; }, kUnitDerivative, kUnitDerivative),
    MakeBinaryFunction("-", kLinear, [](double a, double b) { return a - b; }, kUnitDerivative,
           [](double, double, double) { return -1.0; }),
    MakeBinaryFunction("*", kProduct, [](double a, double b) { return a * b; },
           [](double, double b, double) { return b; }, [](double a, double, double) { return a; }),
    MakeBinaryFunction("/", kQuotient, [](double a, double b) { return a / b; },
           [](double, double b, double) { return 1 / b; },
           [](double, double b, double y) { return -y / b; }),
    MakePowerFunction("^"),
    MakeUnaryFunction("negate", kLinear, [](double x) { return -x; }, [](double, double) { return -1.0; }),
    MakeConditionFunction(">=", [](double a, double b) { return ComputeRelativeExcess(a, b); }),
    MakeConditionFunction("<=", [](double a, double b) { return -ComputeRelativeExcess(a, b); }),
    MakeConditionFunction(">", [](double a, double b) { return NegateMargin(-ComputeRelativeExcess(a, b)); }),
    MakeConditionFunction("<", [](double a, double b) { return NegateMargin(ComputeRelativeExcess(a, b)); }),
    MakeConditionFunction("==", [](double a, double b) { return -std::abs(ComputeRelativeExcess(a, b)); }),
    MakeConditionFunction("!=", [](double a, double b) { return NegateMargin(-std::abs(ComputeRelativeExcess(a, b))); }),
    MakeConditionFunction("and", [](double a, double b) { return ComputeMinOrNan(a, b); }),
    MakeConditionFunction("or", [](double a, double b) { return ComputeMaxOrNan(a, b); }),
    MakeBranchFunction</*kIsThenBranch=*/true>("then"),
    MakeBranchFunction</*kIsThenBranch=*/false>("else"),
    MakeUnaryFunction("not", kContinuous, [](double x) { return NegateMargin(x); }, [](double, double) { return 0.0; }),
};

// `value` is an expression of the argument x. `derivative` is an expression of x and the result y.
#define VISFIT_UNARY(name, kind, value, derivative) \
  MakeUnaryFunction(name, kind, [](double x) { return value; }, \
        []([[maybe_unused]] double x, [[maybe_unused]] double y) -> double { return derivative; })

constexpr std::array kNamedFunctions = {
    FormulaFunction{"exp", kContinuous, 1, EvaluateVectorized<VectorizedExp>, AccumulateAdjoints<decltype(kExpDerivative)>, nullptr},
    VISFIT_UNARY("expm1", kContinuous, std::expm1(x), y + 1),
    VISFIT_UNARY("log", kContinuous, std::log(x), 1 / x),
    VISFIT_UNARY("ln", kContinuous, std::log(x), 1 / x),
    VISFIT_UNARY("log1p", kContinuous, std::log1p(x), 1 / (1 + x)),
    VISFIT_UNARY("log2", kContinuous, std::log2(x), std::numbers::log2e / x),
    VISFIT_UNARY("log10", kContinuous, std::log10(x), std::numbers::log10e / x),
    VISFIT_UNARY("sqrt", kContinuous, std::sqrt(x), y == 0 ? 0 : 0.5 / y),
    VISFIT_UNARY("abs", kContinuous, std::abs(x), x < 0 ? -1 : 1),
    FormulaFunction{"sin", kContinuous, 1, EvaluateVectorized<VectorizedSin>, AccumulateAdjointsVectorized<VectorizedCos, 1>, nullptr},
    FormulaFunction{"cos", kContinuous, 1, EvaluateVectorized<VectorizedCos>, AccumulateAdjointsVectorized<VectorizedSin, -1>, nullptr},
    VISFIT_UNARY("tan", kContinuous, std::tan(x), 1 + y * y),
    VISFIT_UNARY("asin", kContinuous, std::asin(x), 1 / std::sqrt(1 - x * x)),
    VISFIT_UNARY("acos", kContinuous, std::acos(x), -1 / std::sqrt(1 - x * x)),
    VISFIT_UNARY("atan", kContinuous, std::atan(x), 1 / (1 + x * x)),
    VISFIT_UNARY("sinh", kContinuous, std::sinh(x), std::cosh(x)),
    VISFIT_UNARY("cosh", kContinuous, std::cosh(x), std::sinh(x)),
    VISFIT_UNARY("tanh", kContinuous, std::tanh(x), 1 - y * y),
    VISFIT_UNARY("sech", kContinuous, 1 / std::cosh(x), -y * std::tanh(x)),
    VISFIT_UNARY("erf", kContinuous, std::erf(x), kTwoOverSqrtPi * std::exp(-x * x)),
    VISFIT_UNARY("erfc", kContinuous, std::erfc(x), -kTwoOverSqrtPi * std::exp(-x * x)),
    VISFIT_UNARY("normcdf", kContinuous, std::erfc(-x / std::numbers::sqrt2) / 2,
                 std::numbers::inv_sqrtpi / std::numbers::sqrt2 * std::exp(-x * x / 2)),
    VISFIT_UNARY("sign", kStep, x == 0 || std::isnan(x) ? x : std::copysign(1.0, x), 0),
    VISFIT_UNARY("floor", kStep, std::floor(x), 0),
    VISFIT_UNARY("ceil", kStep, std::ceil(x), 0),
    VISFIT_UNARY("round", kStep, std::round(x), 0),
    MakePowerFunction("pow"),
    MakeExtremumFunction("min", [](double a, double b) { return ComputeMinOrNan(a, b); }),
    MakeExtremumFunction("max", [](double a, double b) { return ComputeMaxOrNan(a, b); }),
    MakeBinaryFunction("hypot", kContinuous, [](double a, double b) { return std::hypot(a, b); },
           [](double a, double, double y) { return y == 0 ? 0 : a / y; },
           [](double, double b, double y) { return y == 0 ? 0 : b / y; }),
    MakeBinaryFunction("atan2", kContinuous, [](double a, double b) { return std::atan2(a, b); },
           [](double a, double b, double) { return b / (a * a + b * b); },
           [](double a, double b, double) { return -a / (a * a + b * b); }),
};
// clang-format on

}  // namespace

std::span<const FormulaFunction> GetFormulaOperators() { return kOperators; }
std::span<const FormulaFunction> GetNamedFormulaFunctions() { return kNamedFunctions; }

}  // namespace visfit
