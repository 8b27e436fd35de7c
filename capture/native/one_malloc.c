/* Makes the C library's `malloc`, `free` and their kin be jemalloc's, also for code that looks them up in that library.
 *
 * Preloading does not reach FFI's `ffi_lib "c"` or Fiddle's `dlopen`. The profile would miss what they allocate, and
 * their `free` would abort the process on a block from jemalloc, such as one that `strdup` returns.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static const char *const FUNCTIONS[] = {
    "malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign", "valloc", "malloc_usable_size",
};

static const void *table_of(const struct link_map *library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
    ElfW(Addr) address = entry->d_un.d_ptr; /* on most processors the linker has added the library's start */
    if (entry->d_tag == tag) return (void *)(address < library->l_addr ? library->l_addr + address : address);
  }
  return NULL;
}

/* Changes what the library's symbol table says of `name`. The table is read-only, except through `memory`. */
static void redirect(const struct link_map *library, const char *name, void *function, int memory) {
  const ElfW(Sym) *symbols = table_of(library, DT_SYMTAB);
  const char *names = table_of(library, DT_STRTAB);
  const struct { uint32_t buckets, first_symbol, filter_words, shift; } *index = table_of(library, DT_GNU_HASH);
  if (!function || !symbols || !names || !index) return;

  const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(index + 1) + index->filter_words);
  const uint32_t *chains = buckets + index->buckets;
  ElfW(Addr) value = (ElfW(Addr))function - library->l_addr;
  uint32_t hash = 5381;
  for (const char *letter = name; *letter; letter++) hash = hash * 33 + *letter;
  for (uint32_t at = buckets[hash % index->buckets]; at; at = chains[at - index->first_symbol] & 1 ? 0 : at + 1) {
    if (strcmp(names + symbols[at].st_name, name) || symbols[at].st_value == value) continue;
    if (pwrite(memory, &value, sizeof value, (off_t)&symbols[at].st_value) < 0) return;
  }
}

__attribute__((constructor)) static void use_one_malloc(void) {
  void *handle = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  struct link_map *libc;
  if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &libc)) return;

  int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
  if (memory < 0) return;
  for (size_t each = 0; each < sizeof FUNCTIONS / sizeof *FUNCTIONS; each++) {
    redirect(libc, FUNCTIONS[each], dlsym(RTLD_DEFAULT, FUNCTIONS[each]), memory);
  }
  close(memory);
}
