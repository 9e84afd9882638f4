// What the double's libcuda offers to tests beyond the driver's API. README.md lists the names.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

long long cudaDoubleGet(int device, const char* name);
void cudaDoubleSet(int device, const char* name, long long value);
// Returns the number of faults so far, and writes the message of the last.
long long cudaDoubleFaults(char* last, size_t room);

#ifdef __cplusplus
}
#endif
