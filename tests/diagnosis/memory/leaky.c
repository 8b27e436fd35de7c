/* An extension that frees one of its buffers and forgets the other, or maps memory without malloc. */
#include <ruby.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static char *volatile latest;

static __attribute__((noinline)) void forget_buffer(size_t size) {
  latest = malloc(size); /* the leak */
  memset(latest, 1, size);
}

static __attribute__((noinline)) void use_buffer(size_t size) {
  latest = malloc(size);
  memset(latest, 1, size);
  free(latest);
}

static VALUE render(VALUE self, VALUE size) {
  use_buffer(4 * NUM2SIZET(size));
  forget_buffer(NUM2SIZET(size));
  return Qnil;
}

static VALUE map(VALUE self, VALUE size) {
  latest = mmap(NULL, NUM2SIZET(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(latest, 1, NUM2SIZET(size));
  return Qnil;
}

void Init_leaky(void) {
  rb_define_module_function(rb_define_module("Leaky"), "map", map, 1);
  rb_define_module_function(rb_define_module("Leaky"), "render", render, 1);
}
