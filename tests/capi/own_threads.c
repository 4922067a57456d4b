/* The library starts the threads that it is told to, and still works in a forked child. */
#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

enum { SIDE = 1024 };

static float x[SIDE][SIDE], y[SIDE / 2][SIDE / 2];

static int count_tasks(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

static void pool(const pypool_plan *plan, float peak) {
    x[SIDE - 1][SIDE - 1] = peak;
    SUCCEEDS(pypool_forward(plan, x, y, NULL));
    REQUIRE(y[SIDE / 2 - 1][SIDE / 2 - 1] == peak);
}

int main(void) {
    pypool_plan *plan = planned(square(PYPOOL_MAX, PYPOOL_NO_MASK, SIDE, 2));
    int status, before = count_tasks();
    SUCCEEDS(pypool_set_num_threads(1));
    pool(plan, 1);
    REQUIRE(count_tasks() == before);
    SUCCEEDS(pypool_set_num_threads(3));
    REQUIRE(pypool_get_num_threads() == 3);
    pool(plan, 2);
    REQUIRE(count_tasks() == before + 2);

    if (fork() == 0) {
        alarm(60);
        pool(plan, 3);
        _exit(pypool_get_num_threads() == 1 ? 0 : 1);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    pypool_plan_destroy(plan);
    return 0;
}
