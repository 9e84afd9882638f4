/* Binds the functions of a library that was opened at run time, with the signatures that its own header declares.
   A package lists them as  #define FUNCTIONS(X) X(first) X(second)  and calls  api.first(...)  after load. */
#include <dlfcn.h>
#include <stddef.h>

/* Two levels, so that a name which the header maps to another, such as name_v2, is followed. */
#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)
#define DECLARE(name) __typeof__(&name) name;
#define LOOK_UP(name) \
  if (!(api.name = (__typeof__(&name))dlsym(library, SYMBOL(name)))) return SYMBOL(name);

static struct {
  FUNCTIONS(DECLARE)
} api;

/* load returns the name of a function that the library lacks, or NULL. */
static const char *load(void *library) {
  FUNCTIONS(LOOK_UP)
  return NULL;
}
