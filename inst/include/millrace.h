/* Compiled kernels for millrace. See ?millrace::mill_kernel.
 *
 * A kernel maps Arrow arrays to one Arrow array of the same length. The engine calls it on many
 * threads at once, on any rows in any order. So a row's result must depend on that row alone, and
 * a kernel must not call R, throw, or keep a pointer to its arguments.
 */

#ifndef MILLRACE_H
#define MILLRACE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The Arrow C data interface, under the guard that its specification prescribes. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char *format;
  const char *name;
  const char *metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema **children;
  struct ArrowSchema *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void **buffers;
  struct ArrowArray **children;
  struct ArrowArray *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};

#endif

#define MILL_MESSAGE_SIZE 256

struct MillCall {
  int64_t rows;                     /* At least 1. */
  const struct ArrowArray *args;    /* Each has `rows` values and an offset of 0. */
  const struct ArrowArray *options; /* Each has one value, which is never null. */
  char message[MILL_MESSAGE_SIZE];  /* Why the call failed: see mill_fail(). */
};

/* Types are Arrow format letters, one for each argument or option:
 * "b" logical, "i" integer, "g" double, "u" UTF-8 text. */
struct MillKernel {
  uint64_t abi;
  const char *args;
  const char *options;
  const char *result;
  /* Returns 0 after it has filled `out`. The engine releases `out`, after a failure too. */
  int (*run)(struct MillCall *call, struct ArrowArray *out);
};

#define MILL_ABI UINT64_C(0x6d696c6c72610001)

#ifdef __cplusplus
#define MILL_LINKAGE extern "C"
#else
#define MILL_LINKAGE
#endif

#ifdef _WIN32
#define MILL_EXPORT __declspec(dllexport)
#else
#define MILL_EXPORT __attribute__((visibility("default")))
#endif

/* Defines the symbol that mill_kernel() takes. */
#define MILL_KERNEL(symbol, run, args, options, result) \
  MILL_LINKAGE MILL_EXPORT const struct MillKernel symbol = {MILL_ABI, args, options, result, run}

/* Use as `return mill_fail(call, "why");`. R raises the message as an error. */
static inline int mill_fail(struct MillCall *call, const char *message) {
  snprintf(call->message, MILL_MESSAGE_SIZE, "%s", message);
  return 1;
}

/* Reading ------------------------------------------------------------------------------------- */

static inline int mill_bit(const void *bits, int64_t row) {
  return (((const uint8_t *)bits)[row / 8] >> (row % 8)) & 1;
}

static inline int mill_is_null(const struct ArrowArray *array, int64_t row) {
  return array->buffers[0] && !mill_bit(array->buffers[0], row);
}

static inline int mill_logical(const struct ArrowArray *array, int64_t row) {
  return mill_bit(array->buffers[1], row);
}

static inline int32_t mill_integer(const struct ArrowArray *array, int64_t row) {
  return ((const int32_t *)array->buffers[1])[row];
}

static inline double mill_double(const struct ArrowArray *array, int64_t row) {
  return ((const double *)array->buffers[1])[row];
}

/* The text has `*size` bytes and no NUL at its end. */
static inline const char *mill_text(const struct ArrowArray *array, int64_t row, int32_t *size) {
  *size = mill_integer(array, row + 1) - mill_integer(array, row);
  return (const char *)array->buffers[2] + mill_integer(array, row);
}

/* Writing. Any other producer of Arrow arrays, such as nanoarrow, will do as well. -------------- */

static inline void mill_release(struct ArrowArray *array) {
  for (int at = 0; at < 3; at++) free((void *)array->buffers[at]);
  free((void *)array->buffers);
  array->release = NULL;
}

/* Makes `out` an array of zeros with no nulls. `text_bytes` is the room for all the strings of a
 * "u" array, and is ignored for the other types. Returns 0 on success. */
static inline int mill_allocate(struct MillCall *call, struct ArrowArray *out, char type,
                                int64_t text_bytes) {
  size_t rows = (size_t)call->rows;
  if (type == 'u' && text_bytes > INT32_MAX) return mill_fail(call, "a batch has over 2 GB of text");
  void **buffers = (void **)calloc(3, sizeof(void *));
  if (!buffers) return mill_fail(call, "out of memory");
  memset(out, 0, sizeof *out);
  out->length = call->rows;
  out->n_buffers = type == 'u' ? 3 : 2;
  out->buffers = (const void **)buffers;
  out->release = mill_release;
  buffers[0] = malloc(rows / 8 + 1);
  buffers[1] = calloc(rows + 1, type == 'g' ? 8 : 4);
  buffers[2] = malloc(type == 'u' ? (size_t)text_bytes + 1 : 1);
  if (!buffers[0] || !buffers[1] || !buffers[2]) return mill_fail(call, "out of memory");
  memset(buffers[0], 0xFF, rows / 8 + 1);
  return 0;
}

/* A text array's rows must all be set, in order, by this function or by mill_set_text(). */
static inline void mill_set_null(struct ArrowArray *out, int64_t row) {
  ((uint8_t *)out->buffers[0])[row / 8] &= (uint8_t)~(1 << (row % 8));
  out->null_count = -1;
  if (out->n_buffers == 3) ((int32_t *)out->buffers[1])[row + 1] = mill_integer(out, row);
}

static inline void mill_set_logical(struct ArrowArray *out, int64_t row, int value) {
  uint8_t *byte = (uint8_t *)out->buffers[1] + row / 8, bit = (uint8_t)(1 << (row % 8));
  *byte = (uint8_t)(value ? *byte | bit : *byte & ~bit);
}

static inline void mill_set_integer(struct ArrowArray *out, int64_t row, int32_t value) {
  ((int32_t *)out->buffers[1])[row] = value;
}

static inline void mill_set_double(struct ArrowArray *out, int64_t row, double value) {
  ((double *)out->buffers[1])[row] = value;
}

static inline void mill_set_text(struct ArrowArray *out, int64_t row, const char *text,
                                 int32_t size) {
  memcpy((char *)out->buffers[2] + mill_integer(out, row), text, (size_t)size);
  mill_set_integer(out, row + 1, mill_integer(out, row) + size);
}

#endif
