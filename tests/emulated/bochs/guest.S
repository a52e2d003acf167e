/* A ROM that enters long mode with AVX-512 and runs the host's calls, at the host's own addresses.
 * It fetches each page when the call first touches it, and afterwards hands back those that were written.
 */
#include "protocol.h"
        .intel_syntax noprefix

/* The guest's own memory lies under the first entry of the top page table, and the host's under the others. */
#define TOP_TABLE 0x1000
#define GIGABYTES 0x2000
#define LARGE_PAGES 0x3000
#define INTERRUPTS 0x4000
#define CALL 0x5000
#define NEXT_FRAME 0x6000
#define LAST_SLOT 0x6008
/* By slot, the address of its page's table entry. */
#define ENTRIES 0x10000
#define ROM 0xf0000
/* The stack grows down from here, and frames are handed out upwards. */
#define FRAMES 0x800000

#define PRESENT_WRITABLE 3
#define DIRTY 0x40
#define LARGE 0x80
#define CODE_SELECTOR 8
#define STUB_BYTES 16
#define SECTORS (PAGE_BYTES / 512)
#define DISK 0x1f0
#define READ_SECTORS 0x20
#define WRITE_SECTORS 0x30

        .macro out_byte port, value
        mov dx, \port
        mov al, \value
        out dx, al
        .endm

        .code16
start:  mov dword ptr [TOP_TABLE], GIGABYTES | PRESENT_WRITABLE
        mov dword ptr [GIGABYTES], LARGE_PAGES | PRESENT_WRITABLE
        mov eax, LARGE | PRESENT_WRITABLE
        mov di, LARGE_PAGES
1:      mov [di], eax
        add di, 8
        add eax, 2 << 20
        cmp eax, 128 << 20
        jb 1b
        mov eax, TOP_TABLE
        mov cr3, eax
        mov eax, 1 << 5 | 1 << 9 | 1 << 18      /* Wide page tables, SSE and XSAVE. */
        mov cr4, eax
        mov ecx, 0xc0000080                     /* EFER */
        rdmsr
        or eax, 1 << 8                          /* Long mode. */
        wrmsr
        lgdt cs:[segments_pointer - start]
        mov eax, 1 << 31 | 1 << 1 | 1           /* Paging, the FPU and protection. */
        mov cr0, eax
        .byte 0x66, 0xea                        /* A far jump with a 32-bit offset. */
        .long ROM + long_mode - start
        .word CODE_SELECTOR

        .code64
long_mode:
        mov esp, FRAMES
        xor ecx, ecx
        xor edx, edx
        mov eax, 0xe7                           /* x87, SSE, AVX, the masks and both parts of ZMM. */
        xsetbv
        lea rax, [rip + stubs]
        mov edi, INTERRUPTS
1:      mov [rdi], ax
        mov word ptr [rdi + 2], CODE_SELECTOR
        mov dword ptr [rdi + 4], ROM | 0x8e00   /* An interrupt gate. */
        add eax, STUB_BYTES
        add edi, 16
        cmp edi, INTERRUPTS + 16 * IDLE
        jb 1b
        lidt [rip + interrupts_pointer]

serve:  mov al, IDLE
        call report
        mov edi, TOP_TABLE + 8
        mov ecx, 255
        xor eax, eax
        rep stosq
        mov rax, cr3
        mov cr3, rax
        mov qword ptr [NEXT_FRAME], FRAMES
        xor ebx, ebx
        mov [LAST_SLOT], rbx
        mov edi, CALL
        call read_slot
        mov rdi, [CALL + 8]
        mov rsi, [CALL + 16]
        mov rdx, [CALL + 24]
        mov rcx, [CALL + 32]
        ldmxcsr [CALL + 40]
        call [CALL]
        mov rbx, [LAST_SLOT]
1:      mov rsi, [ENTRIES + 8 * rbx]
        mov rsi, [rsi]
        test sil, DIRTY
        jz 2f
        and rsi, -PAGE_BYTES
        call write_slot
2:      dec rbx
        jnz 1b
        jmp serve

        .balign STUB_BYTES
stubs:  .set kind, 0
        .rept IDLE
        push rax
        mov al, kind
        jmp exception
        .balign STUB_BYTES
        .set kind, kind + 1
        .endr

/* The host lets only a page fault continue, once the next slot holds the page. */
exception:
        .irp register, rbx, rcx, rdx, rsi, rdi
        push \register
        .endr
        mov rsi, cr2
        call report
        mov edi, TOP_TABLE
        mov ecx, 39
1:      mov rsi, cr2
        shr rsi, cl
        and esi, 511
        lea rsi, [rdi + 8 * rsi]
        mov rdi, [rsi]
        and rdi, -PAGE_BYTES
        jnz 2f
        mov rdi, [NEXT_FRAME]
        add qword ptr [NEXT_FRAME], PAGE_BYTES
        lea rax, [rdi + PRESENT_WRITABLE]
        mov [rsi], rax
        cmp ecx, 12
        je 3f
        mov edx, ecx
        mov ecx, PAGE_BYTES / 8
        xor eax, eax
        rep stosq
        sub rdi, PAGE_BYTES
        mov ecx, edx
2:      sub ecx, 9
        jmp 1b
3:      inc qword ptr [LAST_SLOT]
        mov rbx, [LAST_SLOT]
        mov [ENTRIES + 8 * rbx], rsi
        call read_slot
        .irp register, rdi, rsi, rdx, rcx, rbx, rax
        pop \register
        .endr
        add rsp, 8                              /* The fault's error code. */
        iretq

/* Reports the kind in al and the address in rsi. */
report: mov ah, al
        out_byte 0xe9, REPORT
        out_byte 0xe9, ah
        .rept 8
        out_byte 0xe9, sil
        shr rsi, 8
        .endr
        xchg bx, bx                             /* Stops in the debugger. */
        ret

/* Copies slot rbx from or to memory, at rdi or rsi. */
        .macro transfer command, move
        imul ecx, ebx, SECTORS
        out_byte DISK+6, 0xe0                 /* The first drive, by sector number. */
        out_byte DISK+2, SECTORS
        out_byte DISK+3, cl
        out_byte DISK+4, ch
        out_byte DISK+5, 0
        out_byte DISK+7, \command
        .rept SECTORS
        call await_sector
        rep \move
        .endr
        ret
        .endm

read_slot:
        transfer READ_SECTORS, insd
write_slot:
        transfer WRITE_SECTORS, outsd

await_sector:
        mov dx, DISK + 7
1:      in al, dx
        and al, 0x88                            /* Busy, and ready for data. */
        cmp al, 0x08
        jne 1b
        mov dx, DISK
        mov ecx, 512 / 4
        ret

segments:
        .quad 0, 0x00209b0000000000             /* 64-bit code. */
segments_pointer:
        .word 15
        .long ROM + segments - start
interrupts_pointer:
        .word 16 * IDLE - 1
        .quad INTERRUPTS

        .code16
        .org 0xfff0                             /* Where the processor starts. */
        ljmp ROM >> 4, 0
        .org 0x10000
