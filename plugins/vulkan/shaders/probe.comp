// Compiles if glslc knows the extensions that NEEDS asks for.
#version 450
#include "plugins/vulkan/shaders/extensions.h"

void main() {}
