/* libiberty's demangler for C++. Each system keeps its header in another place, and conda-forge has
 * only the library, so its one function that we call is declared here. */
#ifndef BASE_DEMANGLE_H
#define BASE_DEMANGLE_H

enum { DMGL_PARAMS = 1 << 0, DMGL_ANSI = 1 << 1, DMGL_TYPES = 1 << 4 };

/* The caller frees the result. Null if the name is not mangled. */
char *cplus_demangle_v3(const char *mangled, int options);

#endif
