/* Waiting on a condition, but not for ever. The clock is the one that a plain condition uses. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

static inline struct timespec deadline_in_microseconds(long microseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    long nanoseconds = time.tv_nsec + microseconds % 1000000 * 1000;
    time.tv_sec += microseconds / 1000000 + nanoseconds / 1000000000;
    time.tv_nsec = nanoseconds % 1000000000;
    return time;
}

static inline struct timespec deadline_in(long milliseconds)
{
    return deadline_in_microseconds(milliseconds * 1000);
}

static inline bool deadline_has_passed(struct timespec deadline)
{
    struct timespec now = deadline_in(0);
    return now.tv_sec == deadline.tv_sec ? now.tv_nsec >= deadline.tv_nsec
                                         : now.tv_sec > deadline.tv_sec;
}

/* False once the deadline has passed. */
static inline bool deadline_wait(pthread_cond_t *condition, pthread_mutex_t *lock,
                                 struct timespec deadline)
{
    return pthread_cond_timedwait(condition, lock, &deadline) == 0;
}
