/* The same loops, as the C++ compilers build them. */
#include "loops.c" // NOLINT(bugprone-suspicious-include)
