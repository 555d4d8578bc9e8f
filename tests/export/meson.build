unit_tests += {'quantize': files('quantize.c')}
