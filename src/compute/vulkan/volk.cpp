// volk opens the Vulkan loader at run time, so the program also starts where there is none.
#define VOLK_IMPLEMENTATION
#include <volk.h>
