/* Stands in for NVIDIA's libcuda, under the real bindings. Its memory is the host's, and it runs
   no kernel: a test can watch loads, launches and events through `watcher`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, INVALID_VALUE = 1, INVALID_IMAGE = 200, INVALID_CONTEXT = 201 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, DEVICE_ORDINAL = 9 };
typedef uintptr_t word;

int (*watcher)(const char *what, word *given);
static __thread void *context;

#define WATCH(what, ...) (watcher ? watcher(what, (word[]){__VA_ARGS__}) : OK)
#define GIVE(name, type, value) int name(type *out) { *out = value; return OK; }

GIVE(cuDriverGetVersion, int, 13000)
GIVE(cuDeviceGetCount, int, 1)
GIVE(cuDeviceGet, int, 0)
GIVE(cuCtxGetDevice, int, 0)
GIVE(cuDevicePrimaryCtxRetain, word, 0xC0)
GIVE(cuCtxGetCurrent, void *, context)
GIVE(cuEventCreate, word, 0xE0)

int cuCtxSetCurrent(void *given) { context = given; return OK; }
int cuCtxPushCurrent(void *given) { context = given; return OK; }
int cuCtxPopCurrent(void **out) { if (out) *out = context; context = NULL; return OK; }
int cuDeviceGetName(char *out) { strcpy(out, "mock"); return OK; }
int cuDeviceGetUuid(char *out) { memset(out, 0, 16); return OK; }
int cuMemGetInfo(size_t *unused, size_t *total) { *unused = *total = 1 << 30; return OK; }

int cuDeviceGetAttribute(int *out, int which) {
    int sm = atoi(getenv("MOCK_SM"));
    *out = which == CAPABILITY_MAJOR ? sm / 10 : which == CAPABILITY_MINOR ? sm % 10 : 0;
    return OK;
}

int cuPointerGetAttribute(int *out, int which, word address) {
    *out = 0;
    return which == DEVICE_ORDINAL && address > 1 << 16 ? OK : INVALID_VALUE;
}

/* New memory is not zero. */
int cuMemAlloc(void **out, size_t size) { *out = memset(malloc(size), 0xA5, size); return OK; }
int cuMemFree(void *address) { free(address); return OK; }
int cuMemsetD8Async(void *to, char byte, size_t size) { memset(to, byte, size); return OK; }
int cuMemcpyHtoD(void *to, void *from, size_t size) { memcpy(to, from, size); return OK; }
int cuMemcpyDtoH(void *to, void *from, size_t size) { memcpy(to, from, size); return OK; }
int cuMemcpyHtoDAsync(void *to, void *from, size_t size) { return cuMemcpyHtoD(to, from, size); }
int cuMemcpyDtoHAsync(void *to, void *from, size_t size) { return cuMemcpyDtoH(to, from, size); }

int cuStreamSynchronize(word stream) { return WATCH("synchronize", stream); }
int cuEventRecord(word event, word stream) { return WATCH("record", stream); }
int cuStreamWaitEvent(word stream) { return WATCH("wait", stream); }

int cuLibraryLoadData(const char **out, const char *code) {
    *out = code;
    return memcmp(code, "\177ELF", 4) ? INVALID_IMAGE : WATCH("load", (word)code);
}

/* A kernel's handle is its name. */
int cuLibraryGetKernel(char **out, void *library, const char *name) {
    *out = strdup(name);
    return OK;
}

int cuLaunchKernel(char *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, word stream, void **parameters, void **extra) {
    if (!context) return INVALID_CONTEXT;
    if (!(gx && gy && gz && bx && by && bz) || gy > 65535 || gz > 65535 || bz > 64 ||
        bx * by * bz > 1024 || extra)
        return INVALID_VALUE;
    return WATCH("launch", (word)kernel, stream, (word)parameters, gx, gy, gz, bx, by, bz);
}

static int succeed(void) { return OK; }

int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *status) {
    void *own = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    *out = own ? own : (void *)succeed;
    if (status) *status = OK;
    return OK;
}
