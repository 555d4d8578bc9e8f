// What a shader is told of an operand, in one word of its push constants.
// The low byte is how far past the start of its binding the operand begins.
#define VIEW_TYPE_SHIFT 8
#define VIEW_PRESENT 0x10000u
#define VIEW_ADDS 0x20000u
