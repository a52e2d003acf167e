/* What the host and the guest agree on.
 *
 * They share a disk, in slots of one page. Slot 0 holds the call: its entry, four arguments and MXCSR, in 8 bytes each.
 * Slot n holds the nth page that the call touched. The guest reports an event as REPORT, a byte for its kind and an
 * address in 8 bytes, and then waits until the host lets it continue.
 */
#define PAGE_BYTES 4096
#define SLOTS 8192

/* The emulator's own messages never hold this byte. */
#define REPORT 1
/* The kinds below 32 are the processor's exceptions. */
#define PAGE_FAULT 14
#define IDLE 32
