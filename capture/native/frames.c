/* Adds the Ruby stack to each block that jemalloc's profiler samples. Only `hunt --native` builds and loads it.
 *
 * It runs inside malloc, perhaps without Ruby's lock. So it allocates nothing, takes no lock, and asks Ruby only what
 * profilers ask from a signal handler. Without Ruby's headers, one build fits every CRuby from 2.7 on.
 */
#define _GNU_SOURCE
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unwind.h>

typedef uintptr_t VALUE;
typedef void backtrace_hook(void **words, unsigned *length, unsigned max_length);
typedef struct {
  uintptr_t start, end;
} Code;
_Static_assert(sizeof(VALUE) == 8, "a word of a backtrace must hold a text and a line");

extern const int ruby_api_version[3];
int ruby_native_thread_p(void);
int ruby_thread_has_gvl_p(void);
void ruby_vm_at_exit(void (*callback)(void *vm));
int rb_during_gc(void);
int rb_frame_method_id_and_class(VALUE *id, VALUE *owner);
int rb_profile_frames(int start, int limit, VALUE *frames, int *lines);
VALUE rb_profile_frame_path(VALUE frame);
VALUE rb_profile_frame_label(VALUE frame);
char *rb_string_value_ptr(volatile VALUE *string);
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

/* Ruby's functions under which its stack is whole. Only their addresses are used. */
void ruby_xmalloc(void), ruby_xmalloc2(void), ruby_xcalloc(void), ruby_xrealloc(void), ruby_xrealloc2(void);
void onig_new(void), onig_search(void), onig_match(void), onig_region_resize(void);
static void (*const SAFE_FUNCTIONS[])(void) = {
    ruby_xmalloc, ruby_xmalloc2, ruby_xcalloc, ruby_xrealloc,     ruby_xrealloc2,
    onig_new,     onig_search,   onig_match,   onig_region_resize,
};

/* The top byte of a word, which no return address has. capture/native/jemalloc.py reads them. */
enum { TIME = 0xf1, METHOD = 0xf2, FRAME = 0xf3 };
enum {
  MAX_DEPTH = 256,
  WHOLE_DEPTH = 20, /* further out, only the first frame in each file is kept */
  SAFE_DEPTH = 12,  /* how far from malloc a safe function is looked for */
  MAX_PATH = 1024,
  MAX_LABEL = 200,
  TEXT_BYTES = 4 << 20,
  SLOTS = 1 << 16,
  MAX_PROBES = 64,
  SPECIAL_CONSTANTS = 256, /* nil is below this on every Ruby, and no object is */
};

/* The names that words refer to, by their offsets. They are copied, since the collector frees and moves Ruby's own.
 * Each is two strings: a frame's path and label, or an empty string and a method. The agent reads them in a fork. */
char heapgraph_texts[TEXT_BYTES];
_Atomic uint32_t heapgraph_text_offsets[SLOTS];
static _Atomic uint32_t text_end = 1;
static _Atomic bool is_ruby_running;
static backtrace_hook *add_c_frames;
static Code ruby_code, jemalloc_code, own_code;

static uint32_t hash_of(const char *text, size_t length, uint32_t hash) {
  for (size_t at = 0; at < length; at++) hash = hash * 31 + (unsigned char)text[at];
  return hash;
}

/* Returns the text's offset, or 0 if there is no room. */
static uint32_t intern(const char *first, const char *second) {
  size_t first_length = strnlen(first, MAX_PATH), second_length = strnlen(second, MAX_LABEL);
  uint32_t hash = hash_of(second, second_length, hash_of(first, first_length, 0)) * 2654435761u >> 16;
  for (int probe = 0; probe < MAX_PROBES; probe++) {
    _Atomic uint32_t *slot = &heapgraph_text_offsets[(hash + probe) % SLOTS];
    uint32_t offset = *slot;
    if (!offset) {
      uint32_t size = first_length + second_length + 2, end = text_end;
      do {
        if (end + size > TEXT_BYTES) return 0;
      } while (!atomic_compare_exchange_weak(&text_end, &end, end + size));
      memcpy(heapgraph_texts + end, first, first_length);
      memcpy(heapgraph_texts + end + first_length + 1, second, second_length);
      if (atomic_compare_exchange_strong(slot, &offset, end)) return end;
    }
    const char *text = heapgraph_texts + offset;
    if (!strncmp(text, first, MAX_PATH) && !strncmp(text + first_length + 1, second, MAX_LABEL)) return offset;
  }
  return 0;
}

static void *word(uint64_t kind, uint64_t value) {
  return (void *)(kind << 56 | value);
}

static bool is_c_method(VALUE frame) {
  return rb_profile_frame_path(frame) < SPECIAL_CONSTANTS;
}

static bool is_in(Code code, void *address) {
  return code.start <= (uintptr_t)address && (uintptr_t)address < code.end;
}

/* From 3.4, YJIT calls malloc while a block's variables are half moved to the heap, and reading the stack would crash.
 * It is whole when other code calls malloc, and wherever Ruby may collect garbage or runs a regular expression. */
static bool is_stack_whole(void **callers, unsigned count) {
  unsigned first = 0;
  while (first < count && (is_in(jemalloc_code, callers[first]) || is_in(own_code, callers[first]))) first++;
  if (first < count && !is_in(ruby_code, callers[first])) return ruby_code.start != jemalloc_code.start;

  for (unsigned at = first; at < count && at < first + SAFE_DEPTH; at++) {
    void *function = _Unwind_FindEnclosingFunction(callers[at]);
    for (size_t each = 0; each < sizeof SAFE_FUNCTIONS / sizeof *SAFE_FUNCTIONS; each++) {
      if (function == (void *)SAFE_FUNCTIONS[each]) return true;
    }
  }
  return false;
}

/* Before 3.3, Ruby looks up the line of the innermost frame even if YJIT has left its position unset.
 * It is set while a C method runs. Compiled code has no unwinding tables, so the C stack ends there. */
static bool may_lack_position(void **callers, unsigned count) {
  VALUE innermost;
  bool is_in_jit_code = !count || !_Unwind_FindEnclosingFunction(callers[count - 1]);
  return is_in_jit_code && rb_profile_frames(0, 1, &innermost, NULL) > 0 && !is_c_method(innermost);
}

static bool can_read_stack(void **callers, unsigned count) {
  int version = ruby_api_version[0] * 10 + ruby_api_version[1];
  if (!is_ruby_running || !ruby_native_thread_p() || rb_during_gc()) return false;
  if (version < 30) return ruby_thread_has_gvl_p(); /* it knows only the stack of the thread that has the lock */
  if (version < 33) return !may_lack_position(callers, count);
  return version < 34 || is_stack_whole(callers, count);
}

/* Ruby would allocate to name a method, so only its owner's address and its name's number are kept. */
static uint32_t current_method(bool is_known_as_c) {
  VALUE id, owner;
  char text[64];
  if (!rb_frame_method_id_and_class(&id, &owner)) return 0;
  snprintf(text, sizeof text, "%lu %lu %d", (unsigned long)owner, (unsigned long)id, is_known_as_c);
  return intern("", text);
}

/* Not inlined, so that its arrays are not on the stack while the C frames are unwound. */
static __attribute__((noinline)) void add_ruby_frames(void **words, unsigned *length, unsigned max_length) {
  VALUE frames[MAX_DEPTH], previous = 0;
  int lines[MAX_DEPTH];
  int depth = rb_profile_frames(0, MAX_DEPTH, frames, lines);
  if (depth <= 0) return;

  words[(*length)++] = word(METHOD, current_method(is_c_method(frames[0])));
  for (int at = 0; at < depth && *length < max_length; at++) {
    VALUE path = rb_profile_frame_path(frames[at]);
    if (path < SPECIAL_CONSTANTS || (at >= WHOLE_DEPTH && path == previous)) continue; /* a C method has no path */
    previous = path;
    VALUE label = rb_profile_frame_label(frames[at]);
    uint64_t text = intern(rb_string_value_ptr(&path), label < SPECIAL_CONSTANTS ? "" : rb_string_value_ptr(&label));
    if (!text) return; /* with a gap in the stack, a caller's line would be blamed */
    words[(*length)++] = word(FRAME, text << 32 | (uint32_t)lines[at]);
  }
}

static void add_frames(void **words, unsigned *length, unsigned max_length) {
  struct timespec now;
  add_c_frames(words, length, max_length / 2);
  if (*length + 2 > max_length) return;

  bool is_readable = can_read_stack(words, *length);
  clock_gettime(CLOCK_REALTIME, &now);
  words[(*length)++] = word(TIME, now.tv_sec * 1000 + now.tv_nsec / 1000000);
  if (is_readable) add_ruby_frames(words, length, max_length);
}

static int widen_to_segment(struct dl_phdr_info *library, size_t size, void *found) {
  Code *code = found;
  (void)size;
  for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
    uintptr_t start = library->dlpi_addr + segment->p_vaddr;
    Code whole = {start, start + segment->p_memsz};
    if (segment->p_type == PT_LOAD && is_in(whole, (void *)code->start)) {
      *code = whole;
      return 1;
    }
  }
  return 0;
}

static Code code_around(void *function) {
  Code code = {(uintptr_t)function, (uintptr_t)function};
  dl_iterate_phdr(widen_to_segment, &code);
  return code;
}

static void stop(void *vm) {
  (void)vm;
  is_ruby_running = false;
}

/* jemalloc has this hook from 5.3 on. */
void Init_heapgraph_frames(void) {
  const char *name = "experimental.hooks.prof_backtrace";
  backtrace_hook *hook = add_frames;
  size_t size = sizeof hook;
  if (!mallctl || add_c_frames || mallctl(name, &add_c_frames, &size, NULL, 0)) return;

  ruby_code = code_around(rb_profile_frames);
  jemalloc_code = code_around(mallctl);
  own_code = code_around(add_frames);
  ruby_vm_at_exit(stop);
  is_ruby_running = true;
  mallctl(name, NULL, NULL, &hook, size);
}
