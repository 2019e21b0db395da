#include "clamp.c"

/* The size of the text times a number, or the option where the text is null. */
static int measure(struct MillCall *call, struct ArrowArray *out) {
  if (mill_allocate(call, out, 'i', 0)) return 1;
  for (int64_t row = 0; row < call->rows; row++) {
    int32_t size = mill_integer(&call->options[0], 0);
    if (!mill_is_null(&call->args[0], row)) mill_text(&call->args[0], row, &size);
    if (mill_is_null(&call->args[1], row)) mill_set_null(out, row);
    else mill_set_integer(out, row, size * mill_integer(&call->args[1], row));
  }
  return 0;
}

MILL_KERNEL(text_size, measure, "ui", "i", "i");

MILL_EXPORT double not_a_kernel = 1;
