"""What the machine offers: see machine.h."""

cdef extern from "platform/machine.h" nogil:
    enum:
        PP_MOST_THREADS
    int pp_instruction_set()
    int pp_best_instruction_set()
    bint pp_instruction_set_is_known()
    const char* pp_instruction_set_name(int level)
    int pp_cpu_quota(const char* cgroup, const char* mountinfo)
    bint pp_has_openmp()
    int pp_thread_limit()
    void pp_set_threads(int count)
    int pp_set_local_threads(int count)
