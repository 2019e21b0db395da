#include "millrace.h"

static int run(struct MillCall *call, struct ArrowArray *out) {
  double most = mill_double(&call->options[0], 0);
  if (most < 0) return mill_fail(call, "`most` is negative");
  if (mill_allocate(call, out, 'g', 0)) return 1;
  for (int64_t row = 0; row < call->rows; row++) {
    double x = mill_double(&call->args[0], row);
    mill_set_double(out, row, x > most ? most : x < -most ? -most : x);
  }
  return 0;
}

/* One double argument, one double option, and a double result. */
MILL_KERNEL(clamp, run, "g", "g", "g");
