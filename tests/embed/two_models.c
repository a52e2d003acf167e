/* Calls two models from several threads at once, in a process that may not make memory executable. */
#include "first.h"
#include "second.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static int forbid_executable_memory(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static void *work(void *result) {
    float x[20] = {1, 2, 3}, doubled[20];
    first_inputs first_in = {.batch = 20, .x = x};
    first_outputs first_out = {.y = {.data = doubled, .capacity = 20}};
    second_inputs second_in = {.batch = 20, .x = doubled};
    second_outputs second_out = {.y = {.data = result, .capacity = 1}};
    return first_run(&first_in, &first_out, NULL) || second_run(&second_in, &second_out, NULL) ? result : NULL;
}

int main(void) {
    pthread_t threads[4];
    float sums[4];
    if (forbid_executable_memory()) return 2;
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, &sums[i]);
    for (int i = 0; i < 4; i++) {
        void *failure;
        if (pthread_join(threads[i], &failure) || failure) return 1;
        printf("%g\n", sums[i]);
    }
    return 0;
}
