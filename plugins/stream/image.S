// Embeds the file IMAGE as vendor_image. HIP wants the code objects inside it on page boundaries.
    .section .rodata
    .balign 4096
    .globl vendor_image
    .hidden vendor_image
vendor_image:
    .incbin IMAGE

    .section .note.GNU-stack, "", %progbits
