/* Looks at the processor, the CPU quota and forks, once, when the library is loaded. */
#define _GNU_SOURCE
#include "machine.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __linux__
#include <link.h>
#endif
#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif

#define INSTRUCTION_SET(name, ...) #name,
static const char *const LEVELS[] = {
#include "simd/instruction_sets.h"
    NULL};
#undef INSTRUCTION_SET

#define X86_HAS(feature) (__builtin_cpu_init(), __builtin_cpu_supports(feature))

static int level, level_is_known = 1;
static int quota = PP_MOST_THREADS;
static int forked;
static atomic_int chosen_threads;
static _Thread_local int local_threads;

int pp_best_instruction_set(void) {
    int best = 0, number = 0;
#define INSTRUCTION_SET(name, bytes, tuned, wide, flags, runs) \
    if (PP_BUILT_##name && (runs)) best = number;              \
    number++;
#include "simd/instruction_sets.h"
    return best;
}

int pp_instruction_set(void) { return level; }
int pp_instruction_set_is_known(void) { return level_is_known; }
const char *pp_instruction_set_name(int number) { return LEVELS[number]; }

#ifdef _WIN32
/* getenv reads its C runtime's copy, which misses what Python has set through another. */
static const char *level_cap(void) {
    static char cap[32];
    return GetEnvironmentVariableA("PYPOOL_ISA", cap, sizeof cap) < sizeof cap ? cap : "too long";
}
#else
static const char *level_cap(void) { return getenv("PYPOOL_ISA"); }
#endif

static void choose_level(void) {
    const char *cap = level_cap();
    int best = pp_best_instruction_set();
    if (cap == NULL || *cap == '\0') {
        level = best;
        return;
    }
    /* On any processor this means the least level, whatever that is called. */
    if (strcmp(cap, "baseline") == 0) return;
    for (int number = 0; LEVELS[number] != NULL; number++) {
        if (strcmp(cap, LEVELS[number]) == 0) {
            level = number < best ? number : best;
            return;
        }
    }
    level_is_known = 0;
}

#ifdef __linux__
/* Objects are listed in the order of loading: gives 1 for libgomp and 2 for this object. */
static int first_of_libgomp_and_self(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int number = 0; number < object->dlpi_phnum; number++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[number];
        ElfW(Addr) offset = (ElfW(Addr))&forked - object->dlpi_addr - part->p_vaddr;
        if (part->p_type == PT_LOAD && offset < part->p_memsz) return 2;
    }
    return strstr(object->dlpi_name, "libgomp") != NULL;
}

/* The fork handler comes too late if the child is the first to load pypool. */
static void notice_earlier_fork(void) {
    const long forked_without_exec = 0x40;
    long flags = 0;
    FILE *status = fopen("/proc/self/stat", "r");
    if (status == NULL) return;
    char line[256];
    line[fread(line, 1, sizeof line - 1, status)] = '\0';
    fclose(status);
    /* The process's name stands in parentheses, and may itself hold any character. */
    const char *after_name = strrchr(line, ')');
    if (after_name == NULL || sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %ld", &flags) != 1) return;
    forked = (flags & forked_without_exec) && dl_iterate_phdr(first_of_libgomp_and_self, NULL) == 1;
}
#else
static void notice_earlier_fork(void) {}
#endif

#ifdef _WIN32
/* Unloading would take the OpenMP runtime from under its idle threads. ELF has a flag for this. */
static void guard_openmp(void) {
    const DWORD how = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    HMODULE self;
    GetModuleHandleExA(how, (const char *)&forked, &self);
}
#else
/* libgomp hangs in a forked child once anyone has used it in the parent. */
static void note_fork(void) { forked = 1; }
static void guard_openmp(void) { pthread_atfork(NULL, NULL, note_fork); }
#endif

__attribute__((constructor)) static void look_at_machine(void) {
    choose_level();
    /* A container may see many cores and be paid for few; more threads than that only stall. */
    quota = pp_cpu_quota("/proc/self/cgroup", "/proc/self/mountinfo");
    notice_earlier_fork();
    guard_openmp();
}

#ifdef _OPENMP
int pp_has_openmp(void) { return 1; }

int pp_thread_limit(void) {
    if (forked) return 1;
    int chosen = local_threads ? local_threads : atomic_load(&chosen_threads);
    /* Reading OpenMP's own limit makes OMP_NUM_THREADS and threadpoolctl work. */
    int count = chosen ? chosen : omp_get_max_threads();
    int most = chosen ? PP_MOST_THREADS : quota;
    return count < most ? count : most;
}
#else
int pp_has_openmp(void) { return 0; }
int pp_thread_limit(void) { return 1; }
#endif

void pp_set_threads(int count) { atomic_store(&chosen_threads, count); }

int pp_set_local_threads(int count) {
    int previous = local_threads;
    local_threads = count;
    return previous;
}
