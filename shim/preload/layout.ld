/* Moves the library's constants in front of its code, into the segment that holds its symbols.
 * Every process then has one mapping fewer to make, copy and undo. */
SECTIONS
{
    symbols : { KEEP(*(symbols)) }
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame_hdr : { *(.eh_frame_hdr) }
    .eh_frame : { KEEP(*(.eh_frame)) }
}
INSERT AFTER .rela.plt;
