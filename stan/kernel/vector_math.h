// exp and log without branches or calls, so that loops over them vectorise. The C library's
// vector versions are missing from older systems and from conda's toolchain.
#include <math.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

typedef union { double real; uint64_t bits; } Double;

static const double LN2_HIGH = 0x1.62e42fefa38p-1, LN2_LOW = 0x1.ef35793c7673p-45;
static const double ROUNDER = 0x1.8p52;  // adding it leaves the nearest integer in the low bits

// Chooses by bit masks: compilers merge chains of ?: into branches that they cannot vectorise.
INLINE double pick(int64_t test, double a, double b) {
  Double yes = {a}, no = {b}, result = {.bits = (yes.bits & -test) | (no.bits & ~-test)};
  return result.real;
}

// x = k ln 2 + r, and the Taylor series of exp(r).
INLINE double f_exp(double x) {
  Double k = {x * 0x1.71547652b82fep0 + ROUNDER};
  double whole = k.real - ROUNDER, r = x - whole * LN2_HIGH - whole * LN2_LOW;
  double r2 = r * r, r4 = r2 * r2;
  double low = 1 + r + r2 * (1. / 2 + r * (1. / 6));
  double middle = 1. / 24 + r * (1. / 120) + r2 * (1. / 720 + r * (1. / 5040));
  double high = 1. / 40320 + r * (1. / 362880) + r2 * (1. / 3628800 + r * (1. / 39916800));
  Double power = {.bits = (k.bits + 1023) << 52};
  double y = (low + r4 * (middle + r4 * high)) * power.real;
  return pick(x < -708, 0, pick(x > 709, INFINITY, y));
}

// x = 2^k m with m within a factor sqrt(2) of 1, and the series of 2 atanh((m - 1) / (m + 1)).
INLINE double f_log(double x) {
  Double given = {x}, rounder = {ROUNDER};
  uint64_t exponent = (given.bits + 0x00095f619980c433) >> 52;
  Double m = {.bits = given.bits - ((exponent - 1023) << 52)}, k = {.bits = rounder.bits + exponent};
  double s = (m.real - 1) / (m.real + 1), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4;
  double low = 2 + s2 * (2. / 3) + s4 * (2. / 5 + s2 * (2. / 7));
  double high = 2. / 9 + s2 * (2. / 11) + s4 * (2. / 13 + s2 * (2. / 15));
  double y = (k.real - (ROUNDER + 1023)) * (LN2_HIGH + LN2_LOW) + s * (low + s8 * (high + s8 * (2. / 17)));
  return pick(x > 0, pick(x < INFINITY, y, x), pick(x == 0, -INFINITY, NAN));
}

INLINE double f_log1p(double x) { return f_log(1 + x); }
INLINE double f_expit(double x) { return 1 / (1 + f_exp(-x)); }
INLINE double f_tanh(double x) { return 2 * f_expit(2 * x) - 1; }
INLINE double f_sqrt(double x) { return sqrt(x); }
INLINE double f_absolute(double x) { return fabs(x); }
INLINE double f_negative(double x) { return -x; }
INLINE double f_minimum(double a, double b) { return pick(a < b, a, b); }
INLINE double f_maximum(double a, double b) { return pick(a < b, b, a); }
INLINE double f_where(double condition, double a, double b) { return pick(condition != 0, a, b); }

// A branch that was not taken adds nothing to the gradient, even if its slope is undefined.
INLINE double f_chain(double adjoint, double slope) { return pick(adjoint != 0, adjoint * slope, 0); }
