/* Preloaded into a test program, this runs each call of generated code in Bochs, and all else natively.
 * Generated code is never made executable, so a call of it faults, and the handler makes the call in the guest.
 */
#define _GNU_SOURCE
#include "protocol.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static pthread_mutex_t guest_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *reports;
static int commands, disk;
static long calls;

/* By slot, where its page lies and what it held when the guest fetched it. */
static struct {
    uint8_t *address;
    uint8_t before[PAGE_BYTES];
} pages[SLOTS];

static void require(int holds, const char *problem) {
    if (!holds) {
        fprintf(stderr, "emulating AVX-512: %s\n", problem);
        _exit(1);
    }
}

/* Lets the guest run until its next report, and gives that report's kind. */
static int resume(uintptr_t *address) {
    require(write(commands, "continue\n", 9) == 9, "Bochs has stopped");
    int byte;
    while ((byte = getc(reports)) != REPORT && byte != EOF) {}
    int kind = getc(reports);
    require(fread(address, sizeof *address, 1, reports) == 1, "Bochs has stopped");
    return kind;
}

static void read_slot(int slot, uint8_t *bytes) {
    require(pread(disk, bytes, PAGE_BYTES, slot * PAGE_BYTES) == PAGE_BYTES, "cannot read the disk");
}

static void lend_page(int slot, uintptr_t address) {
    require(slot < SLOTS, "a kernel touched too many pages");
    pages[slot].address = (uint8_t *)(address - address % PAGE_BYTES);
    ssize_t copied = pwrite(disk, pages[slot].address, PAGE_BYTES, slot * PAGE_BYTES);
    require(copied == PAGE_BYTES, "a kernel touched inaccessible memory");
    read_slot(slot, pages[slot].before);
}

/* Takes only the bytes that changed, since other threads may be writing the rest. */
static void take_back_page(int slot) {
    uint8_t after[PAGE_BYTES];
    read_slot(slot, after);
    for (int i = 0; i < PAGE_BYTES; i++) {
        if (after[i] != pages[slot].before[i]) pages[slot].address[i] = after[i];
    }
}

static void call_in_guest(const mcontext_t *caller) {
    const greg_t *r = caller->gregs;
    greg_t call[] = {r[REG_RIP], r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_RCX], caller->fpregs->mxcsr};
    require(pwrite(disk, call, sizeof call, 0) == sizeof call, "cannot write the disk");
    int kind, last_slot = 0;
    uintptr_t address;
    while ((kind = resume(&address)) == PAGE_FAULT) lend_page(++last_slot, address);
    if (kind != IDLE) fprintf(stderr, "exception %d\n", kind);
    require(kind == IDLE, "a kernel raised an exception");
    for (int slot = 1; slot <= last_slot; slot++) take_back_page(slot);
    calls++;
}

static void on_fault(int number, siginfo_t *fault, void *context) {
    mcontext_t *caller = &((ucontext_t *)context)->uc_mcontext;
    if ((greg_t)fault->si_addr != caller->gregs[REG_RIP]) {
        /* A real fault, which ends the program when it recurs. */
        signal(number, SIG_DFL);
        return;
    }
    pthread_mutex_lock(&guest_lock);
    call_in_guest(caller);
    pthread_mutex_unlock(&guest_lock);
    caller->gregs[REG_RIP] = *(greg_t *)caller->gregs[REG_RSP];
    caller->gregs[REG_RSP] += sizeof(greg_t);
}

int mprotect(void *address, size_t bytes, int protection) {
    return syscall(SYS_mprotect, address, bytes, protection & ~PROT_EXEC);
}

__attribute__((constructor)) static void start_guest(void) {
    unsetenv("LD_PRELOAD");
    int input[2], output[2];
    disk = open("disk", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(ftruncate(disk, SLOTS * PAGE_BYTES) == 0, "cannot make the disk");
    require(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0, "cannot make pipes");
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
        execlp("bochs", "bochs", "-f", "bochsrc", NULL);
        _exit(1);
    }
    close(input[0]);
    close(output[1]);
    commands = input[1];
    reports = fdopen(output[0], "r");
    uintptr_t address;
    require(resume(&address) == IDLE, "the guest did not start");
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
}

__attribute__((destructor)) static void count_calls(void) {
    fprintf(stderr, "%ld kernel calls ran in Bochs\n", calls);
}
