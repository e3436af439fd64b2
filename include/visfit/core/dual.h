#pragma once

#include <limits>
#include <span>
#include <vector>

namespace visfit {

// The value of a quantity that cannot be computed.
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A dual number for forward-mode automatic differentiation: a value and a sparse list of its
// partial derivatives. A constant has an empty list, and costs little more than a double.
class Dual {
 public:
  struct Partial {
    int variable_index;
    double derivative;
  };

  Dual(double value = 0) : value_(value) {}  // NOLINT(google-explicit-constructor)
  // `partials` must be sorted by variable index.
  Dual(double value, std::vector<Partial> partials)
      : value_(value), partials_(std::move(partials)) {}
  // Returns a number whose only partial derivative is `derivative`, with respect to variable
  // `variable_index`.
  static Dual MakeVariable(double value, int variable_index, double derivative = 1);

  double GetValue() const { return value_; }
  bool HasDerivatives() const { return !partials_.empty(); }
  // Returns the partial derivatives in ascending order of `variable_index`.
  std::span<const Partial> GetPartials() const { return partials_; }
  // Returns zero if the number does not depend on variable `variable_index`.
  double GetDerivative(int variable_index) const;

  // Returns f(*this), given the `value` and `derivative` of f at `GetValue()`.
  Dual ApplyChainRule(double value, double derivative) const;
  // Like `ApplyChainRule`, but modifies this number.
  void UpdateByChainRule(double value, double derivative);
  // Returns f(a, b), given the `value` of f and its partial derivatives with respect to `a` and
  // `b`.
  static Dual ApplyBinaryChainRule(double value, const Dual& a, double partial_a, const Dual& b,
                                   double partial_b) {
    return a.HasDerivatives() || b.HasDerivatives()
               ? MergePartials(value, a, partial_a, b, partial_b)
               : value;
  }

  // Adds `factor` times the derivatives of `other` to those of this number. The value is unchanged.
  void AddDerivatives(const Dual& other, double factor);

  // Removes and returns the derivative with respect to variable `variable_index`.
  double ExtractDerivative(int variable_index);

  Dual& operator+=(const Dual& other);

 private:
  static Dual MergePartials(double value, const Dual& a, double partial_a, const Dual& b,
                            double partial_b);

  double value_;
  std::vector<Partial> partials_;
};

Dual operator-(const Dual& x);

inline Dual operator+(Dual a, const Dual& b) {
  if (!a.HasDerivatives() && !b.HasDerivatives()) return a.GetValue() + b.GetValue();
  a += b;
  return a;
}

inline Dual operator-(const Dual& a, const Dual& b) {
  return Dual::ApplyBinaryChainRule(a.GetValue() - b.GetValue(), a, 1, b, -1);
}

inline Dual operator*(const Dual& a, const Dual& b) {
  return Dual::ApplyBinaryChainRule(a.GetValue() * b.GetValue(), a, b.GetValue(), b, a.GetValue());
}

inline Dual operator/(const Dual& a, const Dual& b) {
  const double ratio = a.GetValue() / b.GetValue();
  return Dual::ApplyBinaryChainRule(ratio, a, 1 / b.GetValue(), b, -ratio / b.GetValue());
}

Dual Exp(const Dual& x);
Dual Log(const Dual& x);
Dual Abs(const Dual& x);

// At a base of zero, where the derivatives could be infinite, `Sqrt` and `Power` return zero
// derivatives (with respect to the base, 1 for an exponent of 1), so that identical images and zero
// contrasts have finite gradients.
Dual Sqrt(const Dual& x);
Dual Power(const Dual& base, const Dual& exponent);

}  // namespace visfit
