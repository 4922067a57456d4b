/* What the machine offers: instruction sets and threads. */
#ifndef PYPOOL_MACHINE_H
#define PYPOOL_MACHINE_H

#define PP_MOST_THREADS 1024

/* Levels count from 0, which every processor of the target's architecture runs. */
int pp_best_instruction_set(void);
/* The best level, capped by PYPOOL_ISA as it was at load time; 0 if that names no level. */
int pp_instruction_set(void);
int pp_instruction_set_is_known(void);
/* NULL past the last level. */
const char *pp_instruction_set_name(int level);

/* In cores, rounded up, given the paths of a process's two files in /proc. */
int pp_cpu_quota(const char *cgroup, const char *mountinfo);
int pp_has_openmp(void);
int pp_thread_limit(void);
/* 0 restores the default. */
void pp_set_threads(int count);
/* The same for the calling thread alone; gives its previous setting. */
int pp_set_local_threads(int count);

#endif
