#include "tests/standin/instructions.h"
