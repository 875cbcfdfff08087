/* The build compiles this first, so that a library that is missing or too old is named in one line.
 * docs/install.md gives the reason for each minimum. */
#include <features.h>

#if !__GLIBC_PREREQ(2, 17)
#error "glibc 2.17 or later is needed"
#endif

#if __has_include(<json-c/json_c_version.h>)
#include <json-c/json_c_version.h>
#endif
#if JSON_C_MAJOR_VERSION == 0 && JSON_C_MINOR_VERSION < 13
#error "json-c 0.13 or later is needed, with its headers"
#endif

#if __has_include(<capstone/capstone.h>)
#include <capstone/capstone.h>
#endif
#if CS_API_MAJOR < 4
#error "Capstone 4 or 5 is needed, with its headers"
#elif CS_API_MAJOR > 5
#error "Capstone 6 is not supported, since it describes AArch64 code differently; use 4 or 5"
#endif

#if __has_include(<elfutils/libdwfl.h>)
#include <elfutils/version.h>
#endif
#if _ELFUTILS_VERSION < 176
#error "elfutils 0.176 or later is needed, with the headers of libdw and libelf"
#endif

#if __has_include(<archive.h>)
#include <archive.h>
#endif
#if ARCHIVE_VERSION_NUMBER < 3003003
#error "libarchive 3.3.3 or later is needed, with its headers"
#endif
