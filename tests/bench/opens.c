/* usage: opens FILE
 * Prints the median ratio of the time of open and close, as the program finds them, to the time of
 * libc's own. The two take turns in one process, so that both meet the same kernel. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUNDS = 401,
    OPENS = 200
};

static double time_opens(__typeof__(&open) open_file, const char *path)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < OPENS; i++)
        if (close(open_file(path, O_RDONLY)) < 0)
            exit(1);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    __typeof__(&open) opens[] = {dlsym(dlopen("libc.so.6", RTLD_NOW), "open"), open};
    double ratios[ROUNDS], times[2];
    if (argc != 2 || opens[0] == opens[1])
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = round; turn < round + 2; turn++)
            times[turn % 2] = time_opens(opens[turn % 2], argv[1]);
        ratios[round] = times[1] / times[0];
    }
    qsort(ratios, ROUNDS, sizeof *ratios, compare);
    printf("%f\n", ratios[ROUNDS / 2]);
    return 0;
}
