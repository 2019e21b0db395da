// Loads the Rust library, and holds the two steps of catching R's jumps that Rust cannot take.
// The rules are in rust/bridge/src/session.rs.

#include <setjmp.h>

#include <Rinternals.h>

void R_init_millrace_extendr(void *dll);

void R_init_millrace(void *dll) { R_init_millrace_extendr(dll); }

static void leave(void *landing, Rboolean jumping) {
  if (jumping) longjmp(*(jmp_buf *)landing, 1);
}

SEXP millrace_guard(SEXP (*work)(void *), void *data, SEXP token) {
  jmp_buf landing;
  if (setjmp(landing)) return NULL;
  return R_UnwindProtect(work, data, leave, &landing, token);
}

void millrace_resume(SEXP token) { R_ContinueUnwind(token); }
